"""A work pool with everything that its runs need."""

from collections.abc import Iterable

from constructs import Construct

from cdktf_prefect_ecs.aws.account import Account
from cdktf_prefect_ecs.aws.cluster import Cluster
from cdktf_prefect_ecs.aws.ec2_capacity import Ec2Capacity
from cdktf_prefect_ecs.aws.flow_repository import FlowRepository
from cdktf_prefect_ecs.aws.logs import LogGroup
from cdktf_prefect_ecs.aws.network import Network
from cdktf_prefect_ecs.aws.role import ECS_TASKS, Role
from cdktf_prefect_ecs.aws.security_group import SecurityGroup
from cdktf_prefect_ecs.aws.task_events import TaskEvents
from cdktf_prefect_ecs.orchestration.controller import Controller
from cdktf_prefect_ecs.orchestration.images import WarmImage
from cdktf_prefect_ecs.orchestration.supervision import grant_supervision
from cdktf_prefect_ecs.orchestration.worker import Worker
from cdktf_prefect_ecs.sizing.instances import tasks_per_instance
from cdktf_prefect_ecs.spec.capacity import Ec2, FargateSpot
from cdktf_prefect_ecs.spec.job_template import Placement, base_job_template
from cdktf_prefect_ecs.spec.pool import Pool, WorkQueue
from cdktf_prefect_ecs.spec.quotas import vcpus_at_full_load
from cdktf_prefect_ecs.spec.requests import DesiredPool, HostGroup, PoolGate, Watch
from cdktf_prefect_ecs.spec.waivers import Waiver
from cdktf_prefect_ecs.terraform.component import Component
from cdktf_prefect_ecs.terraform.resource import Dependency, Resource
from cdktf_prefect_ecs.terraform.values import json_document


class WorkPool(Component):
    """A Prefect pool with its capacity, roles and worker.

    Grant what flows need on `task_role`, and open their ports on `security_group`.

    Args:
        image: The pool's default image, `pool.image`, made ready.
        kept_while_draining: What running flows rely on besides the arguments above it.
    """

    def __init__(
        self,
        scope: Construct,
        id: str,
        *,
        pool: Pool,
        controller: Controller,
        cluster: Cluster,
        network: Network,
        events: TaskEvents,
        image: WarmImage,
        worker_image: WarmImage,
        flow_logs: LogGroup,
        worker_logs: LogGroup,
        repository: FlowRepository | None = None,
        kept_while_draining: Iterable[Dependency] = (),
    ) -> None:
        super().__init__(scope, id)
        self.name = pool.name
        name, timings = f"{cluster.name}-{pool.name}", controller.timings
        network.reserve_addresses(f"pool {pool.name}", pool.limit)
        self.security_group = SecurityGroup(self, "firewall", name=f"{name}-flows", network=network)
        self.security_group.resource.waive(Waiver.FLOW_GROUP_UNATTACHED)
        controller.allow_to_prefect(self.security_group)

        self.task_role = Role(self, "task-role", name=f"{name}-task", service=ECS_TASKS, network=network)
        self.execution_role = Role(self, "execution-role", name=f"{name}-execution", service=ECS_TASKS, network=network)
        flow_logs.grant_write(self.execution_role)
        controller.grant_read_secret(self.execution_role)

        self.hosts: Ec2Capacity | None = None
        if isinstance(pool.capacity, Ec2):
            self.hosts = Ec2Capacity(
                self, "hosts", cluster=cluster, network=network, capacity=pool.capacity, name=name, timings=timings
            )
            weights, group = {self.hosts.provider_name: 1}, _host_group(pool, pool.capacity, self.hosts)
            cluster.reserve_waiting(pool.name, max(0, pool.limit - pool.capacity.min_instances * group.slots))
        else:
            weights, group = pool.capacity.weights, None
        # On EC2, AWS's pages name either role for pulls.
        for role in (self.execution_role, *([self.hosts.role] if self.hosts else [])):
            image.grant_pull(role)
            if repository:
                repository.grant_pull(role)

        placement = Placement(
            region=Account.of(self).region,
            cluster_arn=cluster.arn,
            provider_weights=weights,
            subnet_ids=network.subnet_ids,
            security_group_id=self.security_group.id,
            execution_role_arn=self.execution_role.arn,
            task_role_arn=self.task_role.arn,
            log_configuration=flow_logs.container_configuration(pool.name),
            secrets=controller.container_secrets,
            stop_seconds=timings.task_stop_seconds,
            heartbeat_seconds=timings.heartbeat_seconds,
            allows_docker_hub=image.cache.allows_docker_hub,
        )
        grant_supervision(self, controller.role, cluster, has_hosts=group is not None)
        flow_logs.grant_read(controller.role)
        watch = Watch(
            cluster_arn=cluster.arn,
            subnet_ids=tuple(network.subnet_ids),
            log_group=flow_logs.name,
            task_cpu=pool.task.cpu,
            provider_weights={} if group else weights,
            retries=pool.retries,
            timings=timings,
            hosts=group,
            slack_secret_arn=controller.slack_secret.arn if controller.slack_secret else None,
            vcpus=vcpus_at_full_load(pool),
        )
        desired = DesiredPool(
            name=pool.name,
            description=pool.description,
            limit=pool.limit,
            job_template=base_job_template(pool, image=image.name, placement=placement),
            queues=tuple(pool.queues),
            adopt=pool.adopt,
            watch=watch,
        )
        # A template takes effect at once, so all that it names comes first.
        runnable = [network, cluster, image, image.cache, self.security_group, self.task_role, self.execution_role]
        self.resource = controller.manage(self, "prefect", desired, after=[*runnable, repository])

        self.worker = Worker(
            self,
            "worker",
            pool_name=pool.name,
            controller=controller,
            cluster=cluster,
            network=network,
            events=events,
            image=worker_image,
            logs=worker_logs,
            flow_roles=[self.execution_role, self.task_role],
            after=[self.resource],
        )
        # The observer copies the log of a task that never reached Prefect onto its run.
        flow_logs.grant_read(self.worker.role)
        self.gate = self._add_gate(controller, cluster, after=[self.worker, *kept_while_draining])
        self._show_in_plans(pool, cluster, image)

    def _add_gate(self, controller: Controller, cluster: Cluster, *, after: Iterable[Dependency]) -> Resource:
        gate = PoolGate(
            name=self.name,
            cluster_arn=cluster.arn,
            settle_seconds=controller.timings.pause_settle_seconds,
            drain_seconds=controller.timings.drain_seconds,
        )
        return controller.manage(self, "gate", gate, after=[controller, *after])

    def _show_in_plans(self, pool: Pool, cluster: Cluster, image: WarmImage) -> None:
        # An invocation's input is unknown at plan time as soon as one ARN in it is.
        figures = {
            "deployment": cluster.name,
            "pool": pool.name,
            "concurrency_limit": pool.limit,
            "cpu": pool.task.cpu,
            "memory_mib": pool.task.memory_mib,
            "capacity": str(pool.capacity),
            "image": image.name,
            "retry_limit": pool.retries.limit,
            "rerun_interrupted": pool.retries.rerun_interrupted,
            "vcpus": vcpus_at_full_load(pool),
            "gpus": pool.task.gpus,
            "spot": isinstance(pool.capacity, FargateSpot),
            # As JSON, since a queue's name may hold what Terraform would evaluate.
            "queues": json_document([_queue_figures(queue) for queue in pool.queues]),
        }
        if isinstance(pool.capacity, Ec2):
            figures |= {
                "warm_instances": pool.capacity.min_instances,
                "max_instances": pool.capacity.max_instances,
                "tasks_per_instance": pool.capacity.slots_per_instance(pool.task),
            }
        Resource(self, "figures", "terraform_data", {"input": figures})


def _queue_figures(queue: WorkQueue) -> dict[str, object]:
    figures = {"name": queue.name, "concurrency_limit": queue.concurrency_limit, "priority": queue.priority}
    return {name: value for name, value in figures.items() if value is not None}


def _host_group(pool: Pool, capacity: Ec2, hosts: Ec2Capacity) -> HostGroup:
    return HostGroup(
        name=hosts.provider_name,
        max_instances=capacity.max_instances,
        slots=capacity.slots_per_instance(pool.task),
        untrunked_slots=min(tasks_per_instance(pool.task, instance) for instance in capacity.instances),
    )

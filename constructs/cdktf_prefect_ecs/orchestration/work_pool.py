"""A work pool with everything that its runs need."""

from collections.abc import Iterable

from constructs import Construct

from cdktf_prefect_ecs.aws.account import Account
from cdktf_prefect_ecs.aws.ec2_capacity import Ec2Capacity
from cdktf_prefect_ecs.aws.flow_repository import FlowRepository
from cdktf_prefect_ecs.aws.logs import TaskLogs
from cdktf_prefect_ecs.aws.role import ECS_TASKS, Role
from cdktf_prefect_ecs.aws.security_group import SecurityGroup
from cdktf_prefect_ecs.aws.task_cluster import TaskCluster
from cdktf_prefect_ecs.aws.task_events import TaskEvents
from cdktf_prefect_ecs.aws.task_network import TaskNetwork
from cdktf_prefect_ecs.orchestration.controller import Controller
from cdktf_prefect_ecs.orchestration.flow_secrets import FlowSecrets
from cdktf_prefect_ecs.orchestration.images import WarmImage
from cdktf_prefect_ecs.orchestration.supervision import grant_supervision
from cdktf_prefect_ecs.orchestration.worker import Worker
from cdktf_prefect_ecs.sizing.instances import tasks_per_instance
from cdktf_prefect_ecs.spec.capacity import Ec2, Fargate
from cdktf_prefect_ecs.spec.job_template import Placement, base_job_template
from cdktf_prefect_ecs.spec.pool import Pool, WorkQueue
from cdktf_prefect_ecs.spec.quotas import vcpus_at_full_load
from cdktf_prefect_ecs.spec.requests import CapacityCheck, DesiredPool, HostGroup, PoolGate, Request, Watch
from cdktf_prefect_ecs.spec.waivers import Waiver
from cdktf_prefect_ecs.terraform.component import Component
from cdktf_prefect_ecs.terraform.resource import Dependency, Resource
from cdktf_prefect_ecs.terraform.values import json_document

_EXEC_ACTIONS = [f"ssmmessages:{verb}{kind}Channel" for verb in ("Create", "Open") for kind in ("Control", "Data")]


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
        cluster: TaskCluster,
        network: TaskNetwork,
        events: TaskEvents,
        image: WarmImage,
        worker_image: WarmImage,
        flow_logs: TaskLogs,
        worker_logs: TaskLogs,
        repository: FlowRepository | None = None,
        kept_while_draining: Iterable[Dependency] = (),
    ) -> None:
        super().__init__(scope, id)
        self.name = pool.name
        name, timings = f"{controller.name}-{pool.name}", controller.timings
        network.reserve_addresses(f"pool {pool.name}", pool.limit)
        self.security_group = SecurityGroup(self, "firewall", name=f"{name}-flows", network=network)
        self.security_group.resource.waive(Waiver.FLOW_GROUP_UNATTACHED)
        controller.allow_to_prefect(self.security_group)

        runtime = pool.runtime
        self.task_role, self.execution_role = (
            Role(self, f"{use}-role", name=f"{name}-{use}", service=ECS_TASKS, network=network, existing_arn=arn)
            for use, arn in (("task", runtime.existing_task_role), ("execution", runtime.existing_execution_role))
        )
        flow_logs.grant_write(self.execution_role)
        controller.grant_read_secret(self.execution_role)
        self.secrets = FlowSecrets(
            self, "secrets", name=name, runtime=runtime, reader=self.execution_role, key_arn=controller.key.arn
        )
        if runtime.ecs_exec:
            # AWS cannot scope these actions.
            self.task_role.allow(_EXEC_ACTIONS, ["*"])
        sidecars = {
            each["name"]: WarmImage(
                self,
                f"sidecar-{each['name']}",
                image=each["image"],
                architecture=pool.architecture,
                cache=image.cache,
                controller=controller,
                network=network,
            )
            for each in runtime.extension.sidecars
        }

        self.hosts: Ec2Capacity | None = None
        if isinstance(pool.capacity, Ec2):
            if provider := pool.capacity.existing_provider:
                cluster.attach(provider)
            else:
                self.hosts = Ec2Capacity(
                    self, "hosts", cluster=cluster, network=network, capacity=pool.capacity, name=name, timings=timings
                )
                provider = self.hosts.provider_name
            weights, group = {provider: 1}, _host_group(pool, pool.capacity, provider)
            cluster.reserve_waiting(pool.name, max(0, pool.limit - pool.capacity.min_instances * group.slots))
        else:
            weights, group = pool.capacity.weights, None
        # On EC2, AWS's pages name either role for pulls.
        for role in (self.execution_role, *([self.hosts.role] if self.hosts else [])):
            for each in (image, *sidecars.values()):
                each.grant_pull(role)
            if repository:
                repository.grant_pull(role)

        placement = Placement(
            deployment=controller.name,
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
            flow_secrets=self.secrets.variables,
            registry_login_arn=self.secrets.registry_login_arn,
            sidecar_images={container: each.name for container, each in sidecars.items()},
            tags={**self.rules.tags, **cluster.task_tags(controller.name)},
        )
        grant_supervision(controller, cluster, group)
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
            worker_cpu=pool.worker.size.cpu,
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
        checked = self._check_capacity(controller, cluster, watch)
        self.resource = controller.manage(
            self, "prefect", desired, after=[*runnable, *sidecars.values(), repository, flow_logs, checked]
        )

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
            other_role_arns=runtime.task_role_arns,
            options=pool.worker,
            after=[self.resource],
        )
        # The observer copies the log of a task that never reached Prefect onto its run.
        flow_logs.grant_read(self.worker.role)
        self.gate = self._add_gate(controller, cluster, after=[self.worker, *kept_while_draining])
        self._show_in_plans(pool, controller.name, image)
        if pool.adopt:
            # For `prefect-ecs doctor`, which tries the pool's deployments against it before the deploy.
            schema = json_document(desired.job_template["variables"])
            Resource(
                self,
                "adoption",
                "terraform_data",
                {"input": {"deployment": controller.name, "pool": pool.name, "adopted_with": schema}},
            )

    def _check_capacity(self, controller: Controller, cluster: TaskCluster, watch: Watch) -> Resource | None:
        """Terraform has no data source for a cluster's providers, so the controller looks."""
        if cluster.belongs_to(controller.name) and (watch.hosts is None or watch.hosts.is_ours):
            return None
        controller.role.allow(["ecs:DescribeClusters"], [cluster.arn])
        request = Request(subject=CapacityCheck.of(self.name, watch))
        return controller.call_once(self, "capacity", request, after=[cluster, controller.connection_check])

    def _add_gate(self, controller: Controller, cluster: TaskCluster, *, after: Iterable[Dependency]) -> Resource:
        gate = PoolGate(
            name=self.name,
            cluster_arn=cluster.arn,
            settle_seconds=controller.timings.pause_settle_seconds,
            drain_seconds=controller.timings.drain_seconds,
        )
        return controller.manage(self, "gate", gate, after=[controller, *after])

    def _show_in_plans(self, pool: Pool, deployment: str, image: WarmImage) -> None:
        # An invocation's input is unknown at plan time as soon as one ARN in it is.
        figures = {
            "deployment": deployment,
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
            "spot": not isinstance(pool.capacity, Fargate) and pool.capacity.on_demand_percent < 100,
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


def _host_group(pool: Pool, capacity: Ec2, provider: str) -> HostGroup:
    return HostGroup(
        name=provider,
        is_ours=capacity.existing_provider is None,
        instance_types=tuple(instance.name for instance in capacity.instances),
        max_instances=capacity.max_instances,
        slots=capacity.slots_per_instance(pool.task),
        untrunked_slots=min(tasks_per_instance(pool.task, instance) for instance in capacity.instances),
    )

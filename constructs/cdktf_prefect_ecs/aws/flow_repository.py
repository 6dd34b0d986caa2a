"""A private ECR repository for flow images."""

from constructs import Construct

from cdktf_prefect_ecs.arguments import checked
from cdktf_prefect_ecs.aws.image_cache import grant_pull
from cdktf_prefect_ecs.aws.role import Role
from cdktf_prefect_ecs.terraform.component import Component
from cdktf_prefect_ecs.terraform.resource import Resource


@checked
class FlowRepository(Component):
    """The ECR repository `<name>/flows`, for your flow images. No image expires, because a deployment may still name it
    by its tag or its digest.

    Args:
        name: The first part of the repository's name. Without one, it comes from the construct's path.
        mutable_tags: Allow pushing over a tag such as `latest`.
        force_delete: Let `destroy` delete the images. Without it, `destroy` fails on a repository that has any.
    """

    resource: Resource
    """The `aws_ecr_repository`."""
    url: str
    """The address to push images to."""

    def __init__(
        self,
        scope: Construct,
        id: str,
        *,
        name: str | None = None,
        mutable_tags: bool = False,
        force_delete: bool = False,
    ) -> None:
        super().__init__(scope, id)
        self.resource = Resource(
            self,
            "repository",
            "aws_ecr_repository",
            {
                "name": f"{self.resolve_name(name)}/flows",
                "image_tag_mutability": "MUTABLE" if mutable_tags else "IMMUTABLE",
                "image_scanning_configuration": {"scan_on_push": True},
                # The aws/ecr key, so that images stay readable whatever else is destroyed.
                "encryption_configuration": [{"encryption_type": "KMS"}],
                "force_delete": force_delete,
            },
        )
        self.url = self.resource["repository_url"]

    def grant_pull(self, role: Role) -> None:
        """Let a role pull its images."""
        grant_pull(role, [self.resource["arn"]])

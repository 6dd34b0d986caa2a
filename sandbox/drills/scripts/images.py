"""Images cannot be pulled."""

import time

from cdktf_prefect_ecs.contract.states import HELD_AFTER_STOP
from cdktf_prefect_ecs.spec.images import DOCKER_HUB
from sandbox import runs
from sandbox.aws.containers import STAND_IN_TAG
from sandbox.drills.setups import EXPERT
from sandbox.drills.trial import Trial

HUB_IMAGE = f"example/flows:{STAND_IN_TAG}"


def docker_hub(trial: Trial) -> None:
    """Docker Hub refuses pulls for six runs, and is down for six more."""
    trial.installation.sandbox.publish_upstream(DOCKER_HUB, "example/flows", STAND_IN_TAG)
    if trial.is_ours:
        # Our pools refuse the plain name, and say to do this.
        image = trial.installation.cli("image", HUB_IMAGE, "--installation", trial.installation.name)
    else:
        # The expert keeps a copy of the image in ECR.
        image = trial.installation.stand_in if trial.setup is EXPERT else HUB_IMAGE
    trial.case = "pull limit"
    trial.installation.set_faults(docker_hub_pulls=0)
    runs.wait_until_final(trial.client, trial.submit((trial.deployment(1, image=image), 6)))
    trial.case = "down"
    trial.installation.set_faults(docker_hub_down=True)
    trial.submit((trial.deployment(1, image=image), 6))


def registry_down(trial: Trial, seconds: float = 35) -> None:
    """ECR does not answer."""
    batches = trial.mix(8, 1)
    trial.installation.set_faults(registry_down=True)
    ids = trial.submit(*batches)
    time.sleep(seconds)
    if trial.is_ours:
        trial.expect("outage reported", lambda: trial.installation.pool_metrics[trial.pool]["OutageSeconds"], seconds=0)
        spent = sum(state.name == HELD_AFTER_STOP for id in ids for state in trial.history(id))
        trial.notes.append(f"{spent} retries were spent")
    trial.installation.set_faults()

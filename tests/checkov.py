"""Runs checkov on a plan as docs/security.md tells users to."""

import json
import subprocess
from dataclasses import dataclass

from sandbox.local import ROOT, TOOLS


@dataclass(frozen=True)
class Scan:
    failed: set
    """Each is a check's id and a resource's address."""
    waived: set


def scan(plan, synthesized):
    baseline = plan.with_name("baseline.json")
    baseline.write_bytes(subprocess.check_output([ROOT / ".venv/bin/prefect-ecs", "waivers", synthesized]))
    command = [TOOLS / "checkov/bin/checkov", "--file", plan, "--framework", "terraform_plan", "--skip-download"]
    options = ["--output", "json", "--soft-fail"]
    # Given a baseline, checkov's report of a plan with no finding is that of a plan with no resource.
    if any(file["findings"] for file in json.loads(baseline.read_bytes())["failed_checks"]):
        options += ["--baseline", baseline, "--output-baseline-as-skipped"]
    environment = {"HOME": str(plan.parent), "CKV_SKIP_PACKAGE_UPDATE_CHECK": "true"}
    report = json.loads(subprocess.check_output([*command, *options], cwd=plan.parent, env=environment))
    assert report["summary"]["parsing_errors"] == 0
    assert report["summary"]["resource_count"] > 0
    failed, waived = (report["results"][name] for name in ("failed_checks", "skipped_checks"))
    return Scan(*({(each["check_id"], each["resource"]) for each in checks} for checks in (failed, waived)))

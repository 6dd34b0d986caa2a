"""Time and memory of a synth of the production stack beside an empty CDKTF app, and of 50 pools beside 5."""

import json
import os
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).parent.parent
ROUNDS, MEMORY_TARGET_MB = 11, 200
# The production stack's two pools, Fargate and EC2, in turns.
WITH_POOLS = """
import os
from dataclasses import replace
from cdktf import App
from stacks.production import POOLS, ProductionStack
from stacks.settings import Settings
app = App()
pools = [replace(POOLS[i % len(POOLS)], name=f"pool-{{i}}") for i in range({count})]
ProductionStack(app, "production", Settings.from_environment(os.environ), pools=pools)
app.synth()"""
# What cdktf itself charges for that many resources, before any has an argument.
BARE = """
from cdktf import App, TerraformResource, TerraformStack
app = App()
stack = TerraformStack(app, "bare")
for i in range({count}):
    TerraformResource(stack, f"resource-{{i}}", terraform_resource_type="terraform_data")
app.synth()"""
EMPTY = "from cdktf import App, TerraformStack; app = App(); TerraformStack(app, 'empty'); app.synth()"
PRODUCTION = "import main; main.main()"
REPORT_PEAK = "\nimport resource; print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)"
# macOS reports bytes, and Linux kilobytes.
PEAK_UNIT = 1 if sys.platform == "darwin" else 1024
RATIOS = {
    ("cdktf synth, production", "cdktf synth, empty"): 1.5,
    ("app alone, 50 pools", "app alone, 5 pools"): 10,
    ("app alone, production", "app alone, empty"): 2,
    ("app alone, bare resources", "app alone, empty"): None,
}


def alone(source: str) -> list[str]:
    return [sys.executable, "-c", source]


def through_cdktf(source: str) -> list[str]:
    return ["cdktf", "synth", "--app", shlex.join(alone(source))]


def run(command: list[str], outdir: str) -> bytes:
    settings = {"CDKTF_OUTDIR": outdir, "AWS_REGION": "eu-west-1", "PREFECT_API_URL": "https://example.com/api"}
    environment = {**os.environ, **settings, "NODE_NO_WARNINGS": "1", "CHECKPOINT_DISABLE": "1"}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    output = ["--output", outdir] if command[0] == "cdktf" else []
    return subprocess.check_output([*command, *output], cwd=ROOT, env=environment)


def seconds_of(command: list[str]) -> float:
    with tempfile.TemporaryDirectory() as outdir:
        started = time.perf_counter()
        run(command, outdir)
        return time.perf_counter() - started


def size_of_production() -> tuple[int, float]:
    """Its resources, and the megabytes that Python takes for them."""
    with tempfile.TemporaryDirectory() as outdir:
        peak = run(alone(PRODUCTION + REPORT_PEAK), outdir)
        configuration = json.loads(Path(outdir, "stacks/production/cdk.tf.json").read_bytes())
    return sum(map(len, configuration["resource"].values())), int(peak) * PEAK_UNIT / 1e6


def main() -> None:
    resources, megabytes = size_of_production()
    commands = {
        "cdktf synth, empty": through_cdktf(EMPTY),
        "cdktf synth, production": through_cdktf(PRODUCTION),
        "app alone, empty": alone(EMPTY),
        "app alone, bare resources": alone(BARE.format(count=resources)),
        "app alone, production": alone(PRODUCTION),
        "app alone, 5 pools": alone(WITH_POOLS.format(count=5)),
        "app alone, 50 pools": alone(WITH_POOLS.format(count=50)),
    }
    # The first round fills the caches. Taking turns spreads the machine's noise over all of them.
    rounds = [{name: seconds_of(command) for name, command in commands.items()} for _ in range(ROUNDS + 1)][1:]
    seconds = {name: statistics.median(each[name] for each in rounds) for name in commands}
    for name in commands:
        print(f"{name:26} {seconds[name]:5.2f} s (median of {ROUNDS})")
    print(f"production: {resources} resources, {megabytes:.0f} MB in Python (target: under {MEMORY_TARGET_MB})")
    missed = megabytes >= MEMORY_TARGET_MB
    for (larger, smaller), target in RATIOS.items():
        ratio = seconds[larger] / seconds[smaller]
        print(f"{larger} / {smaller}: {ratio:.2f}" + (f" (target: at most {target})" if target else ""))
        missed |= target is not None and ratio > target
    sys.exit(missed)


if __name__ == "__main__":
    main()

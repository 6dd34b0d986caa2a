"""Time and memory of a synth of the production stack beside an empty CDKTF app, and of 50 pools beside 5."""

import os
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
APPS = {
    "empty app": "from cdktf import App, TerraformStack; app = App(); TerraformStack(app, 'empty'); app.synth()",
    "production": "import main; main.main()",
    "5 pools": WITH_POOLS.format(count=5),
    "50 pools": WITH_POOLS.format(count=50),
}
TIME_TARGETS = {("production", "empty app"): 1.5, ("50 pools", "5 pools"): 10}
REPORT_PEAK = "; import resource; print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)"
# macOS reports bytes, and Linux kilobytes.
PEAK_UNIT = 1 if sys.platform == "darwin" else 1024


def measure(source: str) -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as outdir:
        settings = {"CDKTF_OUTDIR": outdir, "AWS_REGION": "eu-west-1", "PREFECT_API_URL": "https://example.com/api"}
        environment = {**os.environ, **settings, "NODE_NO_WARNINGS": "1"}
        environment.pop("PYTHONDONTWRITEBYTECODE", None)
        started = time.perf_counter()
        peak = subprocess.check_output([sys.executable, "-c", source + REPORT_PEAK], cwd=ROOT, env=environment)
        return time.perf_counter() - started, int(peak) * PEAK_UNIT / 1e6


def main() -> None:
    # The first round fills the caches. Taking turns spreads the machine's noise over all apps.
    rounds = [{name: measure(source) for name, source in APPS.items()} for _ in range(ROUNDS + 1)][1:]
    seconds = {name: statistics.median(each[name][0] for each in rounds) for name in APPS}
    megabytes = {name: max(each[name][1] for each in rounds) for name in APPS}
    for name in APPS:
        print(f"{name:11} {seconds[name]:5.2f} s (median of {ROUNDS})  {megabytes[name]:4.0f} MB in Python")
    missed = megabytes["production"] >= MEMORY_TARGET_MB
    print(f"production's memory: {megabytes['production']:.0f} MB (target: under {MEMORY_TARGET_MB})")
    for (larger, smaller), target in TIME_TARGETS.items():
        ratio = seconds[larger] / seconds[smaller]
        print(f"{larger} / {smaller}: {ratio:.2f} (target: at most {target})")
        missed |= ratio > target
    sys.exit(missed)


if __name__ == "__main__":
    main()

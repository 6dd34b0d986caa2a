"""Time and memory of a synth of the production stack, beside an empty CDKTF app in the same run."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).parent.parent
ROUNDS, TIME_TARGET, MEMORY_TARGET_MB = 11, 2.0, 200
APPS = {
    "empty app": "from cdktf import App, TerraformStack; app = App(); TerraformStack(app, 'empty'); app.synth()",
    "production": "import main; main.main()",
}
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
    # The first round fills the caches. Taking turns spreads the machine's noise over both apps.
    rounds = [{name: measure(source) for name, source in APPS.items()} for _ in range(ROUNDS + 1)][1:]
    seconds = {name: statistics.median(each[name][0] for each in rounds) for name in APPS}
    megabytes = {name: max(each[name][1] for each in rounds) for name in APPS}
    for name in APPS:
        print(f"{name:11} {seconds[name]:5.2f} s (median of {ROUNDS})  {megabytes[name]:4.0f} MB in Python")
    ratio = seconds["production"] / seconds["empty app"]
    print(f"ratio       {ratio:5.2f}   (targets: at most {TIME_TARGET}, under {MEMORY_TARGET_MB} MB)")
    sys.exit(ratio > TIME_TARGET or megabytes["production"] >= MEMORY_TARGET_MB)


if __name__ == "__main__":
    main()

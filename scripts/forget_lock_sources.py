"""Empty the sources in Pipfile.lock, so that each machine installs from the index it is set up for."""

import json
from pathlib import Path

if __name__ == "__main__":
    path = Path("Pipfile.lock")
    lock = json.loads(path.read_text(encoding="utf-8"))
    lock["_meta"]["sources"] = []
    path.write_text(json.dumps(lock, indent=4, sort_keys=True) + "\n", encoding="utf-8")

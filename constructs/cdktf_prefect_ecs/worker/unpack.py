"""The worker's command. It writes the modules of the archive in its environment to files, and runs them."""

import base64
import bz2
import importlib
import json
import os
import sys
import tempfile
from pathlib import Path

ARCHIVE_VARIABLE = "PREFECT_ECS_WORKER_CODE"

if __name__ == "__main__":
    root = tempfile.mkdtemp()
    for name, source in json.loads(bz2.decompress(base64.b64decode(os.environ[ARCHIVE_VARIABLE]))).items():
        path = Path(root, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(source, encoding="utf-8")
    sys.path.insert(0, root)
    # Not as `__main__`: Prefect registers no class whose source it cannot find.
    importlib.import_module("cdktf_prefect_ecs.worker.ecs_worker").main()

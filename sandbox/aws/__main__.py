"""`python -m sandbox.aws PORT TRUST_STORE_PORT MINISTACK_URL TASK_FOLDER STORE_FOLDER PROGRAM_FOLDER`"""

import logging
import sys
from pathlib import Path

from sandbox.aws.front import Front

if __name__ == "__main__":
    port, trust_store_port, ministack_url, *folders = sys.argv[1:]
    logging.basicConfig(level=logging.WARNING)
    logging.getLogger("werkzeug").setLevel(logging.WARNING)
    Front(int(port), int(trust_store_port), ministack_url, *map(Path, folders)).serve()

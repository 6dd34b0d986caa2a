"""Install conda-forge packages into a folder: `install_conda.py PREFIX SPEC...`."""

import asyncio
import os
import sys
from pathlib import Path

from rattler import Gateway, VirtualPackage, install, solve


async def install_into(prefix: Path, specs: list[str]) -> None:
    cache = prefix.parent / "cache" / "conda"
    records = await solve(
        ["conda-forge"], specs, gateway=Gateway(cache_dir=cache), virtual_packages=VirtualPackage.detect()
    )
    await install(records, prefix, cache_dir=cache, show_progress=False)


if __name__ == "__main__":
    asyncio.run(install_into(Path(sys.argv[1]).resolve(), sys.argv[2:]))
    # rattler's threads can still call into Python while it shuts down, which ends in a segmentation fault.
    os._exit(0)

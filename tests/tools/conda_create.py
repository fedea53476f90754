"""Create a conda-forge environment without a conda client: FOLDER PACKAGE...

CONDA_SUBDIR names another platform than this machine's.
"""

import asyncio
import os
import sys

import rattler


async def create(folder: str, packages: list[str]) -> None:
    system = rattler.VirtualPackage.detect()
    platform = rattler.Platform(
        os.environ.get("CONDA_SUBDIR") or str(rattler.Platform.current())
    )
    platforms = [platform, rattler.Platform("noarch")]
    records = await rattler.solve(
        ["conda-forge"], packages, platforms=platforms, virtual_packages=system
    )
    await rattler.install(records, folder, platform=platform, show_progress=False)


if __name__ == "__main__":
    asyncio.run(create(sys.argv[1], sys.argv[2:]))

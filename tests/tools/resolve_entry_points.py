"""Looks up each entry point that cudakit declares in a real driver for CUDA 12. It needs no GPU.

Usage: resolve_entry_points.py LIBCUDA TOOLKIT...
"""

import ctypes
import re
import subprocess
import sys
from pathlib import Path

LAYER = "cudakit-build/src/frontend/cuda/host/layer/layer.cpp"


def declared_in_rust(folder: str) -> dict[str, tuple[int, int]]:
    """Each entry point, with the version in its `since`."""
    text = "".join(path.read_text() for path in Path(folder).rglob("*.rs"))
    found = re.findall(r"\bfn (cu[A-Z]\w+)\([^()]*\)(?:\s+since (\d+)\.(\d+))?;", text)
    if len(found) != len(re.findall(r"\bfn cu[A-Z]\w+\(", text)):
        sys.exit(
            f"error: a declaration in {folder} has a form that this script cannot read"
        )
    return {name: (int(major or 0), int(minor or 0)) for name, major, minor in found}


def used_by_layer(toolkit: str) -> dict[str, tuple[int, int]]:
    """Each entry point of the layer for host code, under the name that the toolkit's cuda.h gives it."""
    command = [
        f"{toolkit}/bin/nvcc",
        "-E",
        "-x",
        "c++",
        "-std=c++17",
        "-arch=sm_90",
        LAYER,
    ]
    text = subprocess.check_output(command, text=True).replace('" "', "")
    return dict.fromkeys(re.findall(r'"(cu[A-Z]\w+)"', text), (0, 0))


def main(library: str, *toolkits: str) -> None:
    """Prints the counts, and fails if the driver lacks an entry point that it is not too old for."""
    driver, code = ctypes.CDLL(library), ctypes.c_int()
    if driver.cuDriverGetVersion(ctypes.byref(code)) != 0 or code.value // 1000 != 12:
        sys.exit(f"error: {library} is not a driver for CUDA 12")
    version = (12, code.value % 1000 // 10)
    print(f"  {Path(library).resolve().name}, for CUDA 12.{version[1]}")

    groups = {
        folder: declared_in_rust(folder)
        for folder in ["cudakit/src", "cudakit/core/src"]
    }
    for toolkit in toolkits:
        banner = subprocess.check_output(
            [f"{toolkit}/bin/nvcc", "--version"], text=True
        )
        release = re.findall(r"release ([\d.]+)", banner)[0]
        groups[f"host code built by CUDA {release}"] = used_by_layer(toolkit)
    for group, since in groups.items():
        absent = sorted(name for name in since if not hasattr(driver, name))
        missing = [name for name in absent if since[name] <= version]
        if missing or not since:
            sys.exit(
                f"error: {group} has {len(since)} entry points, and the driver lacks {missing}"
            )
        later = f"; declared for a later CUDA: {', '.join(absent)}" if absent else ""
        print(f"  {group}: {len(since) - len(absent)} of {len(since)} resolve{later}")


if __name__ == "__main__":
    main(*sys.argv[1:])

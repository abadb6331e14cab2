"""Test the kernels on a CUDA device, then time them and the training steps.

It runs the checkout's source and installs nothing. It assumes that the project's dependencies are installed,
and pytest and hypothesis too; `make setup` does that.
"""

import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import torch

ROOT = Path(__file__).resolve().parents[1]
BENCHMARKS = ("spatial", "regnet_step", "risk_steps")
MAX_WORKERS = 8


def checkout_environment() -> dict[str, str]:
    """Return this process's environment, with the checkout's packages first on Python's path."""
    paths = [str(source) for source in (ROOT / "kernels/src", *ROOT.glob("packages/*/src"))]
    if os.environ.get("PYTHONPATH"):
        paths.append(os.environ["PYTHONPATH"])
    return os.environ | {"PYTHONPATH": os.pathsep.join(paths)}


def pytest_arguments() -> list[str]:
    """Return Python's arguments for the spatial kernels' tests, without those of the C++ back end."""
    arguments = ["-m", "pytest", "-q", "-k", "not _native", "tests/kernels/spatial"]
    # Most of the tests' time is Triton compiling for each shape, which processes can share.
    if find_spec("xdist"):
        workers = min(MAX_WORKERS, os.cpu_count() or 1)
        arguments += ["-n", str(workers)]
    return arguments


def main() -> None:
    if not torch.cuda.is_available():
        sys.exit("torch sees no CUDA device")
    commands = [pytest_arguments()]
    commands += [[f"benchmarks/{name}.py", "--device", "cuda"] for name in BENCHMARKS]
    failed = []
    for arguments in commands:
        done = subprocess.run([sys.executable, *arguments], cwd=ROOT, env=checkout_environment())
        if done.returncode:
            failed.append(" ".join(arguments))
    if failed:
        sys.exit(f"Failed: {'; '.join(failed)}")


if __name__ == "__main__":
    main()

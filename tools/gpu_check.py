"""Test the kernels on a CUDA device, then time them and the training steps.

It runs from a plain checkout and installs nothing. It needs torch, triton, timm, pytest and hypothesis.
"""

import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import torch

ROOT = Path(__file__).resolve().parents[1]


def main() -> None:
    if not torch.cuda.is_available():
        sys.exit("torch sees no CUDA device")
    sources = [ROOT / "kernels/src", *ROOT.glob("packages/*/src")]
    paths = os.pathsep.join([*map(str, sources), *filter(None, [os.environ.get("PYTHONPATH")])])
    # Most of the tests' time is Triton compiling for each shape, which processes can share.
    workers = ["-n", str(min(8, os.cpu_count() or 1))] if find_spec("xdist") else []
    for command in (
        ["-m", "pytest", "-q", *workers, "-k", "not _native", "tests/kernels/spatial"],
        ["benchmarks/spatial.py", "--device", "cuda"],
        ["benchmarks/regnet_step.py", "--device", "cuda"],
        ["benchmarks/risk_steps.py", "--device", "cuda"],
    ):
        done = subprocess.run([sys.executable, *command], cwd=ROOT, env=os.environ | {"PYTHONPATH": paths})
        if done.returncode:
            sys.exit(done.returncode)


if __name__ == "__main__":
    main()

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
    commands = [
        ["-m", "pytest", "-q", *workers, "-k", "not _native", "tests/kernels/spatial"],
        *([f"benchmarks/{name}.py", "--device", "cuda"] for name in ("spatial", "regnet_step", "risk_steps")),
    ]
    environment = os.environ | {"PYTHONPATH": paths}
    failed = [
        c for c in commands if subprocess.run([sys.executable, *c], cwd=ROOT, env=environment).returncode
    ]
    if failed:
        sys.exit(f"Failed: {'; '.join(map(' '.join, failed))}")


if __name__ == "__main__":
    main()

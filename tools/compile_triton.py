"""Compile the Triton kernels for GPUs without one, and fail if any spills registers.

The interpreter accepts code that does not compile. The launches come from real calls, and are specialised on
their arguments as Triton does on a GPU.
"""

import os

os.environ.pop("TRITON_INTERPRET", None)
os.environ.setdefault("TRITON_DEFAULT_FP_FUSION", "1")

import re
import subprocess
import sys
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import product
from typing import Any
from unittest.mock import patch

import torch
import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource, make_backend
from triton.runtime.jit import JITFunction, create_function_from_signature

from mammo_kernels import spatial

ARCHITECTURES = (80, 86, 90)
Launch = tuple[JITFunction, tuple, dict[str, Any]]


def exercise() -> None:
    """Between them these calls take every branch, dtype, layout and tile shape."""
    new = partial(torch.zeros, requires_grad=True)

    def both_ways(function: Any, *inputs: torch.Tensor, **options: Any) -> None:
        result = function(*inputs, backend="triton", **options)
        torch.autograd.grad(result, inputs, torch.zeros_like(result))

    def last(*shape: int, dtype: torch.dtype) -> torch.Tensor:
        return new(shape, dtype=dtype).contiguous(memory_format=torch.channels_last)

    field, small = new(2, 2, 128, 64), new(2, 2, 31, 15)
    both_ways(spatial.warp, new(2, 1, 128, 64), field)
    both_ways(spatial.warp, last(2, 64, 128, 64, dtype=torch.bfloat16), field)
    both_ways(spatial.warp, new(2, 512, 31, 15, dtype=torch.float16), small, padding="border")
    both_ways(spatial.affine_warp, new(2, 3, 128, 64, dtype=torch.float64), new(2, 2, 3), padding="border")
    both_ways(spatial.grid_sample, new(2, 3, 31, 15), new(2, 100, 70, 2), mode="nearest")
    both_ways(spatial.affine_warp, new(1, 1, 1, 1), new(1, 2, 3))  # Triton turns each 1 into a constant.
    both_ways(spatial.sample_points, new(1, 2, 5, 5), new(1, 1, 2))
    attend = partial(spatial.window_attention, zones=torch.zeros(40, 25, dtype=torch.int32))
    for dtype in (torch.float32, torch.bfloat16):
        both_ways(attend, new(40, 25, 96, dtype=dtype), new(2, 25, 25))
    torch.use_deterministic_algorithms(True)
    with patch("mammo_kernels.spatial.triton_backend.blocks._reach", return_value=2**31):
        both_ways(spatial.warp, last(2, 24, 31, 15, dtype=torch.float32), small)
    for function, displacement in product(
        [spatial.jacobian_determinant, spatial.regulariser], [field, small.double()]
    ):
        both_ways(function, displacement)


def launches() -> list[Launch]:
    found: list[Launch] = []

    def record(kernel: JITFunction, *arguments: Any, grid: Any, warmup: bool, **constants: Any) -> None:
        found.append((kernel, arguments, constants))

    with patch.object(JITFunction, "run", record), patch("mammo_kernels.spatial.backends._INTERPRETED", True):
        exercise()
    return found


def resources(launch: Launch, architecture: int) -> tuple[int, int]:
    """Return the registers and the bytes of stack for each thread. Spills go to the stack."""
    kernel, arguments, constants = launch
    target = GPUTarget("cuda", architecture, 32)
    backend = make_backend(target)
    bound = create_function_from_signature(kernel.signature, kernel.params, backend)(*arguments, **constants)
    options, *specialised = kernel._pack_args(backend, constants, *bound)
    built = triton.compile(ASTSource(kernel, *specialised), target=target, options=vars(options))
    with tempfile.NamedTemporaryFile(suffix=".cubin") as cubin:
        cubin.write(built.asm["cubin"])
        cubin.flush()
        report = subprocess.check_output(
            [triton.knobs.nvidia.cuobjdump.path, "-res-usage", cubin.name], text=True
        )
    used = dict(re.findall(r"(REG|STACK):(\d+)", report))
    return int(used["REG"]), int(used["STACK"])


def main() -> None:
    jobs, by_kernel = list(product(launches(), ARCHITECTURES)), defaultdict(list)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        for (launch, _), used in zip(jobs, pool.map(lambda job: resources(*job), jobs), strict=True):
            by_kernel[launch[0].__name__].append(used)
    for name, used in by_kernel.items():
        registers, stack = map(max, zip(*used, strict=True))
        print(f"{name}: {len(used)} builds, at most {registers} registers and {stack} bytes spilled")
    if not jobs or any(stack for used in by_kernel.values() for _, stack in used):
        sys.exit("a kernel spills registers, or none was launched")


if __name__ == "__main__":
    main()

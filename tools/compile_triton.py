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
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import product
from typing import Any, NamedTuple
from unittest.mock import patch

import torch
import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource, make_backend
from triton.runtime.jit import JITFunction, create_function_from_signature

from mammo_kernels import spatial

ARCHITECTURES = (80, 86, 90)
WARP_SIZE = 32


class Launch(NamedTuple):
    """One call of a kernel, with its positional and its named arguments."""

    kernel: JITFunction
    arguments: tuple
    constants: dict[str, Any]


class Resources(NamedTuple):
    """What each thread of a compiled kernel uses. Spilled registers go to the stack."""

    registers: int
    stack_bytes: int


def both_ways(function: Callable[..., torch.Tensor], *inputs: torch.Tensor, **options: Any) -> None:
    """Run a public function forwards and backwards on the Triton back end."""
    result = function(*inputs, backend="triton", **options)
    torch.autograd.grad(result, inputs, torch.zeros_like(result))


def exercise() -> None:
    """Make calls that between them take every branch, dtype, layout and tile shape."""
    new = partial(torch.zeros, requires_grad=True)

    def channels_last(*shape: int, dtype: torch.dtype) -> torch.Tensor:
        return new(shape, dtype=dtype).contiguous(memory_format=torch.channels_last)

    field = new(2, 2, 128, 64)
    small_field = new(2, 2, 31, 15)
    both_ways(spatial.warp, new(2, 1, 128, 64), field)
    both_ways(spatial.warp, channels_last(2, 64, 128, 64, dtype=torch.bfloat16), field)
    both_ways(spatial.warp, new(2, 512, 31, 15, dtype=torch.float16), small_field, padding="border")
    both_ways(spatial.affine_warp, new(2, 3, 128, 64, dtype=torch.float64), new(2, 2, 3), padding="border")
    both_ways(spatial.grid_sample, new(2, 3, 31, 15), new(2, 100, 70, 2), mode="nearest")
    both_ways(spatial.affine_warp, new(1, 1, 1, 1), new(1, 2, 3))  # Triton turns each 1 into a constant.
    both_ways(spatial.sample_points, new(1, 2, 5, 5), new(1, 1, 2))
    attend = partial(spatial.window_attention, zones=torch.zeros(40, 25, dtype=torch.int32))
    for dtype in (torch.float32, torch.bfloat16):
        both_ways(attend, new(40, 25, 96, dtype=dtype), new(2, 25, 25))
    torch.use_deterministic_algorithms(True)
    with patch("mammo_kernels.spatial.triton_backend.blocks._reach", return_value=2**31):  # 64-bit offsets.
        both_ways(spatial.warp, channels_last(2, 24, 31, 15, dtype=torch.float32), small_field)
    for function in (spatial.jacobian_determinant, spatial.regulariser):
        both_ways(function, field)
        both_ways(function, small_field.double())


def launches() -> list[Launch]:
    """Return the launches that `exercise` asks for, without running them."""
    found: list[Launch] = []

    def record(kernel: JITFunction, *arguments: Any, grid: Any, warmup: bool, **constants: Any) -> None:
        found.append(Launch(kernel, arguments, constants))

    with patch.object(JITFunction, "run", record), patch("mammo_kernels.spatial.backends._INTERPRETED", True):
        exercise()
    return found


def compile_launch(launch: Launch, architecture: int) -> bytes:
    """Return the cubin that Triton would build for this launch, on a GPU such as 90 for sm_90."""
    kernel = launch.kernel
    target = GPUTarget("cuda", architecture, WARP_SIZE)
    backend = make_backend(target)
    bind = create_function_from_signature(kernel.signature, kernel.params, backend)
    bound = bind(*launch.arguments, **launch.constants)
    options, *specialised = kernel._pack_args(backend, launch.constants, *bound)
    built = triton.compile(ASTSource(kernel, *specialised), target=target, options=vars(options))
    return built.asm["cubin"]


def resources(launch: Launch, architecture: int) -> Resources:
    """Compile a launch, and ask NVIDIA's ``cuobjdump`` what it uses."""
    with tempfile.NamedTemporaryFile(suffix=".cubin") as cubin:
        cubin.write(compile_launch(launch, architecture))
        cubin.flush()
        command = [triton.knobs.nvidia.cuobjdump.path, "-res-usage", cubin.name]
        report = subprocess.check_output(command, text=True)
    used = dict(re.findall(r"(REG|STACK):(\d+)", report))
    return Resources(registers=int(used["REG"]), stack_bytes=int(used["STACK"]))


def main() -> None:
    jobs = defaultdict(list)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        for launch, architecture in product(launches(), ARCHITECTURES):
            jobs[launch.kernel.__name__].append(pool.submit(resources, launch, architecture))
    any_spills = False
    for name, kernel_jobs in jobs.items():
        builds = [job.result() for job in kernel_jobs]
        registers = max(build.registers for build in builds)
        spilled = max(build.stack_bytes for build in builds)
        print(f"{name}: {len(builds)} builds, at most {registers} registers and {spilled} bytes spilled")
        if spilled:
            any_spills = True
    if any_spills or not jobs:
        sys.exit("a kernel spills registers, or none was launched")


if __name__ == "__main__":
    main()

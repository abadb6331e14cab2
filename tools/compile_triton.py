"""Compile the Triton kernels for GPUs without one. The interpreter accepts code that does not compile."""

import os

os.environ.pop("TRITON_INTERPRET", None)
os.environ.setdefault("TRITON_DEFAULT_FP_FUSION", "1")

import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

from mammo_kernels.spatial import triton_backend

ARCHITECTURES = (80, 86, 90)
CONSTANTS = {"C": 8, "BLOCK": 256}
TYPES = {"H": "i32", "W": "i32", **dict.fromkeys(CONSTANTS, "constexpr")}

for name, kernel in vars(triton_backend).items():
    if name.endswith("_kernel"):
        for pointer in ("*fp32", "*fp64"):
            signature = {argument: TYPES.get(argument, pointer) for argument in kernel.arg_names}
            source = ASTSource(kernel, signature, {k: v for k, v in CONSTANTS.items() if k in signature})
            for architecture in ARCHITECTURES:
                triton.compile(source, target=GPUTarget("cuda", architecture, 32))
        print(name, "compiles for", *(f"sm_{architecture}" for architecture in ARCHITECTURES))

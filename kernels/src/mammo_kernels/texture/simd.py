"""What makes Numba's loops over rows use the whole width of the vector unit.

Numba widens every integer operator to 64 bits, but not the ufuncs, so narrow arithmetic is spelled with those.
Indices are unsigned, because every signed one is checked for wrapping.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.core.cgutils import get_or_insert_function
from numba.extending import intrinsic, overload
from numpy import int16, uint32

BLOCK = 32  # Rows are processed in whole blocks, so that no loop has a scalar tail.
_LANES = 16

compiled = njit(cache=True, nogil=True, error_model="numpy", fastmath={"reassoc", "contract"})
# For code that allocates nothing. Otherwise each slice of a row costs two atomic reference counts.
looped = njit(cache=True, nogil=True, error_model="numpy", _nrt=False)


@looped
def whole_blocks(count: int) -> int:
    return (count + BLOCK - 1) // BLOCK * BLOCK


@looped
def sum_of_four(a: Any, b: Any, c: Any, d: Any) -> int16:
    return np.add(np.add(int16(a), int16(b)), np.add(int16(c), int16(d)))


@looped
def flat_index(row: Any, width: Any, column: Any) -> uint32:
    return np.add(np.multiply(uint32(row), uint32(width)), uint32(column))


@looped
def unless_zero(value: uint32, otherwise: Any) -> uint32:
    """Choose without a branch, which noise would defeat."""
    return uint32(value | (otherwise & -np.int32(value == 0)))


@intrinsic
def _pack_lanes(typing_context: Any, values: Any, source: Any, target: Any) -> tuple[Any, Callable[..., Any]]:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector, flags = ir.VectorType(ir.IntType(32), _LANES), ir.VectorType(ir.IntType(1), _LANES)
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        read, write = (builder.bitcast(builder.gep(data, [at]), vector.as_pointer()) for at in arguments[1:])
        lanes = builder.load(read, align=4, typ=vector)
        kept = builder.icmp_unsigned("!=", lanes, vector(None))
        # One instruction with AVX-512. Elsewhere LLVM emits stores that have no branch.
        name = f"llvm.experimental.vector.compress.v{_LANES}i32"
        compress = get_or_insert_function(
            builder.module, ir.FunctionType(vector, [vector, flags, vector]), name
        )
        builder.store(builder.call(compress, [lanes, kept, vector(ir.Undefined)]), write, align=4)
        count = builder.ctpop(builder.bitcast(kept, ir.IntType(_LANES)))
        return builder.add(arguments[2], builder.zext(count, arguments[2].type))

    return types.int64(values, types.int64, types.int64), generate


def pack_nonzero(values: np.ndarray) -> int:
    """Move the non-zero values of whole blocks of uint32 to the front, and return their number."""
    kept = values[values != 0]
    values[: len(kept)] = kept
    return len(kept)


@overload(pack_nonzero)
def _compiled_pack_nonzero(values: Any) -> Callable[[Any], int]:
    def pack(values: Any) -> int:
        count = 0
        for source in range(0, len(values), _LANES):
            count = _pack_lanes(values, source, count)  # type: ignore[call-arg]
        return count

    return pack

"""What makes Numba's loops over rows use the whole width of the vector unit.

Numba widens every integer operator to 64 bits, but not the ufuncs, so narrow arithmetic uses those.
Indices are unsigned, because every signed one is checked for wrapping.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core.cgutils import alloca_once_value, for_range, get_or_insert_function
from numba.extending import intrinsic, overload
from numpy import int16, uint32

from mammo_kernels.jit import kernel

BLOCK = 32  # Rows are processed in whole blocks, so that no loop has a scalar tail.
STRIP = 64
_LANES = 16

compiled = kernel(error_model="numpy", fastmath={"reassoc", "contract"})
# For code that allocates nothing. Otherwise each slice of a row costs two atomic reference counts.
looped = kernel(error_model="numpy", _nrt=False)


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


def aligned_zeros(rows: int, columns: int) -> np.ndarray:
    """Return float32 zeros that start at a cache line, where vectors load twice as fast."""
    room = np.zeros(rows * columns + 16, np.float32)
    start = -room.ctypes.data % 64 // 4
    return room[start : start + rows * columns].reshape(rows, columns)


@intrinsic
def _filter_lanes(
    typing_context: Any, source: Any, at: Any, stride: Any, kernel: Any, target: Any, to: Any
) -> tuple[Any, Callable[..., Any]]:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector, (_, at, stride, _, _, to) = ir.VectorType(ir.FloatType(), STRIP), arguments
        source, kernel, target = (
            context.make_array(signature.args[i])(context, builder, arguments[i]) for i in (0, 3, 4)
        )

        def lanes(array: Any, index: Any) -> Any:
            return builder.bitcast(builder.gep(array.data, [index]), vector.as_pointer())

        def weighted(tap: Any, values: Any) -> Any:
            weight = builder.insert_element(
                vector(None), builder.load(builder.gep(kernel.data, [tap])), at.type(0)
            )
            everywhere = builder.shuffle_vector(weight, weight, ir.VectorType(ir.IntType(32), STRIP)(None))
            return builder.fmul(everywhere, values, flags=["contract"])

        total = alloca_once_value(
            builder, weighted(at.type(0), builder.load(lanes(source, at), align=4, typ=vector))
        )
        with for_range(builder, kernel.nitems, start=at.type(1)) as loop:
            away = builder.mul(loop.index, stride)
            sides = (
                builder.load(lanes(source, move(at, away)), align=4, typ=vector)
                for move in (builder.sub, builder.add)
            )
            builder.store(
                builder.fadd(
                    builder.load(total), weighted(loop.index, builder.fadd(*sides)), flags=["contract"]
                ),
                total,
            )
        builder.store(builder.load(total), lanes(target, to), align=4)

    return types.void(source, types.int64, types.int64, kernel, target, types.int64), generate


def filter_strip(
    source: np.ndarray, at: int, stride: int, kernel: np.ndarray, target: np.ndarray, to: int
) -> None:
    """Filter `STRIP` float32 values from ``at`` with a symmetric kernel, given from its centre outwards.

    Its taps lie ``stride`` apart. Compiled, the sums stay in registers, which no plain loop achieves.
    """
    taps = np.arange(1 - len(kernel), len(kernel))
    target[to : to + STRIP] = kernel[abs(taps)] @ source[at + stride * taps[:, None] + np.arange(STRIP)]


@overload(filter_strip, inline="always")
def _compiled_filter_strip(
    source: Any, at: Any, stride: Any, kernel: Any, target: Any, to: Any
) -> Callable[..., None]:
    def filtered(source: Any, at: Any, stride: Any, kernel: Any, target: Any, to: Any) -> None:
        _filter_lanes(source, at, stride, kernel, target, to)  # type: ignore[call-arg]

    return filtered

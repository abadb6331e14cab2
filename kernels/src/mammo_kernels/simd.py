"""What makes Numba's loops over rows use the whole width of the vector unit.

Numba widens every integer operator to 64 bits, but not the ufuncs, so narrow arithmetic uses those.
Indices are unsigned, because every signed one is checked for wrapping.

`pack_nonzero` and `filter_strip` each have a plain form, which Python runs, and a form in LLVM's vector
instructions, which compiled callers get. This uses private parts of Numba (``numba.core`` and ``_nrt``), so
its version is bounded in ``pyproject.toml``.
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

BLOCK = 32  # Rows are processed in whole blocks of this many pixels, so that no loop has a scalar tail.
STRIP = 64  # The values that `filter_strip` filters at once.
_PACKED_LANES = 16  # The values that `_pack_lanes` packs at once.
_ITEM_BYTES = 4  # Of uint32 and float32.
_CACHE_LINE_BYTES = 64

compiled = kernel(error_model="numpy", fastmath={"reassoc", "contract"})
# For code that allocates nothing. Otherwise each slice of a row costs two atomic reference counts.
looped = kernel(error_model="numpy", _nrt=False)

# What Numba asks of an intrinsic: its signature, and a function that emits its instructions.
_Intrinsic = tuple[Any, Callable[..., Any]]


@looped
def whole_blocks(count: int) -> int:
    """Round ``count`` up to a multiple of `BLOCK`."""
    return (count + BLOCK - 1) // BLOCK * BLOCK


@looped
def sum_of_four(a: Any, b: Any, c: Any, d: Any) -> int16:
    """Add four integers or booleans in 16 bits, which must hold the sum."""
    return np.add(np.add(int16(a), int16(b)), np.add(int16(c), int16(d)))


@looped
def flat_index(row: Any, width: Any, column: Any) -> uint32:
    """Return ``row * width + column`` for integers, in 32 bits, which must hold it."""
    return np.add(np.multiply(uint32(row), uint32(width)), uint32(column))


@looped
def unless_zero(value: uint32, otherwise: Any) -> uint32:
    """Return ``value``, or the integer ``otherwise`` if it is 0. Noise would defeat a branch."""
    all_bits_if_zero = -np.int32(value == 0)
    return uint32(value | (otherwise & all_bits_if_zero))


def aligned_zeros(rows: int, columns: int) -> np.ndarray:
    """Return float32 zeros that start at a cache line, where vectors load twice as fast.

    The shape is ``(rows, columns)``. Later rows are aligned too only if ``columns`` is a multiple of 16.
    """
    size = rows * columns
    room = np.zeros(size + _CACHE_LINE_BYTES // _ITEM_BYTES, np.float32)
    bytes_to_line = -room.ctypes.data % _CACHE_LINE_BYTES
    start = bytes_to_line // _ITEM_BYTES
    return room[start : start + size].reshape(rows, columns)


def _vector_pointer(builder: ir.IRBuilder, array: Any, index: ir.Value, vector: ir.VectorType) -> ir.Value:
    """Emit the address of ``array[index]`` as that of a vector.

    ``array`` is Numba's structure for an array that must be contiguous, and ``index`` counts its items.
    """
    return builder.bitcast(builder.gep(array.data, [index]), vector.as_pointer())


def _load_vector(builder: ir.IRBuilder, array: Any, index: ir.Value, vector: ir.VectorType) -> ir.Value:
    """Emit a load of the vector that starts at ``array[index]``. Bounds are not checked.

    ``array`` is as for `_vector_pointer`, with items of four bytes.
    """
    return builder.load(_vector_pointer(builder, array, index, vector), align=_ITEM_BYTES, typ=vector)


def _store_vector(builder: ir.IRBuilder, array: Any, index: ir.Value, values: ir.Value) -> None:
    """Emit a store of the vector ``values`` from ``array[index]`` on. Bounds are not checked.

    ``array`` is as for `_vector_pointer`, with items of four bytes.
    """
    builder.store(values, _vector_pointer(builder, array, index, values.type), align=_ITEM_BYTES)


def pack_nonzero(values: np.ndarray) -> int:
    """Move the non-zero values of whole blocks of uint32 to the front, and return their number.

    ``values`` is 1-D and contiguous. The non-zero ones keep their order, and what lies after them is
    undefined.
    """
    kept = values[values != 0]
    values[: len(kept)] = kept
    return len(kept)


@intrinsic
def _pack_lanes(typing_context: Any, values: Any, read_at: Any, write_at: Any) -> _Intrinsic:
    """Move the non-zero ones of 16 values from ``read_at`` to ``write_at``, and return where they end.

    ``values`` is contiguous uint32. All 16 places from ``write_at`` are overwritten, and bounds are not
    checked. The arguments here are Numba's types: compiled callers pass the last three, as values.
    """

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> ir.Value:
        values, read_at, write_at = arguments
        array = context.make_array(signature.args[0])(context, builder, values)
        vector = ir.VectorType(ir.IntType(32), _PACKED_LANES)
        flags = ir.VectorType(ir.IntType(1), _PACKED_LANES)
        # One instruction with AVX-512. Elsewhere LLVM emits stores that have no branch.
        compress = get_or_insert_function(
            builder.module,
            ir.FunctionType(vector, [vector, flags, vector]),
            f"llvm.experimental.vector.compress.v{_PACKED_LANES}i32",
        )
        lanes = _load_vector(builder, array, read_at, vector)
        is_kept = builder.icmp_unsigned("!=", lanes, vector(None))
        packed = builder.call(compress, [lanes, is_kept, vector(ir.Undefined)])
        _store_vector(builder, array, write_at, packed)
        count = builder.ctpop(builder.bitcast(is_kept, ir.IntType(_PACKED_LANES)))
        return builder.add(write_at, builder.zext(count, write_at.type))

    return types.int64(values, types.int64, types.int64), generate


@overload(pack_nonzero)
def _compiled_pack_nonzero(values: Any) -> Callable[[Any], int]:
    """Return the form of `pack_nonzero` that Numba compiles."""

    def pack(values: Any) -> int:
        count = 0
        for read_at in range(0, len(values), _PACKED_LANES):
            count = _pack_lanes(values, read_at, count)  # type: ignore[call-arg]
        return count

    return pack


def filter_strip(
    source: np.ndarray, read_at: int, stride: int, weights: np.ndarray, target: np.ndarray, write_at: int
) -> None:
    """Filter `STRIP` values with a symmetric kernel. Compiled, the sums stay in registers, unlike a loop's.

    Args:
        source: Flat float32, with room for the kernel's reach on both sides.
        read_at: The centre of the kernel for the first value.
        stride: How far apart the kernel's taps lie in ``source``.
        weights: The kernel from its centre outwards, float32.
        target: Flat float32.
        write_at: Where the first result goes.
    """
    taps = np.arange(1 - len(weights), len(weights))
    windows = source[read_at + stride * taps[:, None] + np.arange(STRIP)]
    target[write_at : write_at + STRIP] = weights[abs(taps)] @ windows


@intrinsic
def _filter_lanes(
    typing_context: Any, source: Any, read_at: Any, stride: Any, weights: Any, target: Any, write_at: Any
) -> _Intrinsic:
    """Do what `filter_strip` does, on one vector of `STRIP` lanes.

    The arrays must be contiguous, and bounds are not checked. The arguments here are Numba's types: compiled
    callers pass those of `filter_strip`.
    """

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> None:
        source, read_at, stride, weights, target, write_at = arguments
        source_type, _, _, weights_type, target_type, _ = signature.args
        source = context.make_array(source_type)(context, builder, source)
        weights = context.make_array(weights_type)(context, builder, weights)
        target = context.make_array(target_type)(context, builder, target)
        vector = ir.VectorType(ir.FloatType(), STRIP)
        index = read_at.type

        def weighted(tap: ir.Value, values: ir.Value) -> ir.Value:
            """Emit ``weights[tap] * values``."""
            weight = builder.load(builder.gep(weights.data, [tap]))
            in_first_lane = builder.insert_element(vector(None), weight, index(0))
            always_first_lane = ir.VectorType(ir.IntType(32), STRIP)(None)
            in_every_lane = builder.shuffle_vector(in_first_lane, in_first_lane, always_first_lane)
            return builder.fmul(in_every_lane, values, flags=["contract"])

        centre = _load_vector(builder, source, read_at, vector)
        total = alloca_once_value(builder, weighted(index(0), centre))
        with for_range(builder, weights.nitems, start=index(1)) as loop:
            away = builder.mul(loop.index, stride)
            before = _load_vector(builder, source, builder.sub(read_at, away), vector)
            after = _load_vector(builder, source, builder.add(read_at, away), vector)
            term = weighted(loop.index, builder.fadd(before, after))
            builder.store(builder.fadd(builder.load(total), term, flags=["contract"]), total)
        _store_vector(builder, target, write_at, builder.load(total))

    return types.void(source, types.int64, types.int64, weights, target, types.int64), generate


@overload(filter_strip, inline="always")
def _compiled_filter_strip(
    source: Any, read_at: Any, stride: Any, weights: Any, target: Any, write_at: Any
) -> Callable[..., None]:
    """Return the form of `filter_strip` that Numba compiles."""

    def filtered(source: Any, read_at: Any, stride: Any, weights: Any, target: Any, write_at: Any) -> None:
        _filter_lanes(source, read_at, stride, weights, target, write_at)  # type: ignore[call-arg]

    return filtered

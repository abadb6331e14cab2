"""The lookup tables through which a DICOM's stored values may have to pass."""

from dataclasses import dataclass

import numpy as np
from pydicom import Dataset

from mammo_io.image.dicom.elements import items_of

_WORD = 1 << 16  # How many values 16 bits hold. The remainder after dividing by it makes a value unsigned.
_FEWEST_BITS = 8


def _unpacked(data: bytes, count: int, bits: int, *, is_little_endian: bool) -> np.ndarray:
    """Return the entries of a table that is declared to have ``count`` entries of ``bits`` each.

    They are uint8 or uint16, and as many as ``data`` holds, which need not be ``count``.
    """
    has_one_byte_each = bits <= 8 and len(data) < 2 * count
    if has_one_byte_each:
        return np.frombuffer(data, "u1")
    return np.frombuffer(data, "<u2" if is_little_endian else ">u2")


@dataclass(frozen=True, eq=False)
class Lut:
    """``entries[0]`` is the output for the input ``first``. ``bits`` is their declared depth."""

    entries: np.ndarray
    first: int
    bits: int

    @classmethod
    def first_in(cls, dataset: Dataset, sequence: str) -> "Lut | None":
        """Return the first table in the sequence with this keyword, if there is one.

        Raises:
            ValueError: It is shorter than it claims.
        """
        items = [item for item in items_of(dataset, sequence) if item.get("LUTData") is not None]
        if not items:
            return None
        count, first, bits = items[0].LUTDescriptor
        count %= _WORD  # It is unsigned, even in signed data.
        if count == 0:  # The standard's way to write 65,536.
            count = _WORD
        data = items[0].LUTData
        if isinstance(data, bytes):
            syntax = dataset.file_meta.TransferSyntaxUID
            data = _unpacked(data, count, bits, is_little_endian=syntax.is_little_endian)
        entries = np.ravel(data).astype(int) % _WORD
        if len(entries) < count - 1:  # A full table of 65,536 entries is often written one short.
            raise ValueError("its lookup table is cut off")
        return cls(entries[:count], first, bits)

    @property
    def white(self) -> int:
        """The output that stands for white. Some writers declare another depth than the entries have."""
        used_bits = int(self.entries.max()).bit_length()
        bits = used_bits if used_bits >= _FEWEST_BITS else self.bits
        return 2**bits - 1

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """Look up all possible values of an image. Their range tells whether ``first`` is signed.

        The result is integers in the shape of ``values``. One beyond the table gets the nearer end's entry.
        """
        first = self.first % _WORD
        if first >= _WORD // 2 and values.min() < 0:
            first -= _WORD
        positions = np.clip(values - first, 0, len(self.entries) - 1).astype(int)
        return self.entries[positions]

"""The lookup tables of the modality and VOI transforms."""

from dataclasses import dataclass

import numpy as np
from pydicom import Dataset

from mammo_io.image.dicom.elements import items_of

_WORD = 1 << 16
_FEWEST_BITS = 8


@dataclass(frozen=True, eq=False)
class Lut:
    """``entries[0]`` is the output for the input ``first``. ``bits`` is their declared depth."""

    entries: np.ndarray
    first: int
    bits: int

    @classmethod
    def first_in(cls, dataset: Dataset, sequence: str) -> "Lut | None":
        items = [item for item in items_of(dataset, sequence) if item.get("LUTData") is not None]
        if not items:
            return None
        count, first, bits = items[0].LUTDescriptor
        count = count % _WORD or _WORD  # It is unsigned, even in signed data.
        data = items[0].LUTData
        if isinstance(data, bytes):
            word = "<u2" if dataset.file_meta.TransferSyntaxUID.is_little_endian else ">u2"
            is_packed = bits <= 8 and len(data) < 2 * count
            data = np.frombuffer(data, "u1" if is_packed else word)
        entries = np.ravel(data).astype(int) % _WORD
        if len(entries) < count - 1:  # A full table of 65,536 entries is often written one short.
            raise ValueError("its lookup table is cut off")
        return cls(entries[:count], first, bits)

    @property
    def white(self) -> int:
        """The output that stands for white. Some writers declare another depth than the entries have."""
        held = int(self.entries.max()).bit_length()
        return 2 ** (held if held >= _FEWEST_BITS else self.bits) - 1

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """Look up all possible values of an image. Their range tells whether ``first`` is signed."""
        first = self.first % _WORD
        if first >= _WORD // 2 and values.min() < 0:
            first -= _WORD
        return self.entries[np.clip(values - first, 0, len(self.entries) - 1).astype(int)]

"""Arrays that are computed once for each set of files and settings."""

import os
from collections.abc import Callable
from hashlib import sha256
from pathlib import Path

import numpy as np
import pandas as pd

from mammo_io.errors import InputError
from mammo_io.outputs import new_file

# Raise this whenever a change to reading, masks, canvases or features alters what is computed.
CACHE_VERSION = 2


def image_stamp(images: pd.DataFrame) -> str:
    """Return text that changes with these rows of ``Cohort.images``, and with their files."""
    stamps = []
    for row in images.itertuples():
        try:
            status = Path(row.path).stat()
        except OSError as error:
            raise InputError(
                f"{error.strerror}; if the images have moved, index them again", row.path
            ) from error
        columns = (row.path, row.exam_id, row.exam_date, row.laterality, row.view, row.spacing_mm, row.bits)
        stamps.append(" ".join(map(str, (*columns, status.st_size, status.st_mtime_ns))))
    return "\n".join(stamps)


def cached(folder: Path, key: str, compute: Callable[[], np.ndarray]) -> Path:
    """Return the ``.npy`` file for ``key``, which must name everything that the result depends on."""
    path = folder / f"{sha256(os.fsencode(f'{CACHE_VERSION} {key}')).hexdigest()[:32]}.npy"
    if not path.exists():
        with new_file(path) as draft:
            np.save(draft, compute())
    return path

"""Recognising a file that has moved.

A checksum, as `applied_overrides.csv` stores it, is the file's size, a space, and a digest of its bytes.
"""

from contextlib import suppress
from hashlib import file_digest
from pathlib import Path


def file_checksum(path: str) -> str:
    """Return the file's checksum, or empty text if it cannot be read."""
    with suppress(OSError), Path(path).open("rb") as file:
        size = Path(path).stat().st_size
        digest = file_digest(file, "sha256").hexdigest()[:16]
        return f"{size} {digest}"
    return ""


def find_files(checksums: set[str], files: list[str]) -> dict[str, str]:
    """Return, by checksum, the first of the files that has it. Only those of a wanted size are read.

    A checksum that no file has is absent from the result, which may also hold some that were not asked for.
    """
    sizes = {checksum.split()[0] for checksum in checksums}
    found: dict[str, str] = {}
    for path in files:
        if checksums <= found.keys():
            break
        with suppress(OSError):
            if str(Path(path).stat().st_size) in sizes:
                found.setdefault(file_checksum(path), path)
    return found

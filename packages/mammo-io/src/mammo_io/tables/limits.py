"""How large a table may be."""

MAX_BYTES = 1 << 30
MAX_CELLS = 200_000_000
TOO_LARGE = f"a table may have at most {MAX_BYTES >> 30} GiB, unpacked, and {MAX_CELLS:,} cells"

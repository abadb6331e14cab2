"""The one exception that stands for a user's mistake."""

from pathlib import Path


class InputError(ValueError):
    """Input that cannot be used. The message names the file, the cause and, if there is one, the fix."""

    def __init__(self, cause: str, path: Path | None = None) -> None:
        super().__init__(f"{path}: {cause}" if path else cause)
        self.cause = cause


def require_file(path: Path) -> None:
    if not path.is_file():
        raise InputError("not a file" if path.exists() else "no such file", path)

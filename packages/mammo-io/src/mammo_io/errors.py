"""The one exception that stands for a user's mistake, and how its messages name arguments."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

Spelling = Callable[[str, object], str]


class InputError(ValueError):
    """Input that cannot be used. The message names the file, the cause and, if there is one, the fix.

    Args:
        cause: What is wrong, and what to do about it.
        path: The file or folder that it concerns.

    Attributes:
        cause: The message without the path.
    """

    def __init__(self, cause: str, path: str | Path | None = None) -> None:
        super().__init__(f"{path}: {cause}" if path else cause)
        self.cause = cause


class UnreachableFileError(InputError):
    """A file is missing or cannot be opened. Another machine may yet reach it."""


def require_file(path: Path) -> None:
    """Raise an `InputError` unless there is a file.

    Args:
        path: Where it should be.
    """
    if not path.exists():
        raise UnreachableFileError("no such file", path)
    if not path.is_file():
        raise InputError("not a file", path)


@contextmanager
def failures_reported(path: Path, cause: str, *, with_detail: bool = False) -> Iterator[None]:
    """Turn any failure into an `InputError`, since a damaged file raises errors of any type.

    Args:
        path: The file or folder that the block reads.
        cause: What to say of it. An `InputError` from the block keeps its own message.
        with_detail: Whether the failure's own text follows the cause.
    """
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        if with_detail:
            detail = " ".join(str(error).split())
            cause = f"{cause}: {detail}"
        raise InputError(cause, path) from error


def _as_python(name: str, value: object) -> str:
    """The default `Spelling`. A ``value`` of ``None`` gives the name alone."""
    if value is None:
        return f"`{name}`"
    return f"`{name}={value!r}`"


# Not a context variable, which worker threads would not inherit. The last one applies.
_spellings: list[Spelling] = [_as_python]


def argument(name: str, value: object = None) -> str:
    """Return how a message should name an argument or a setting.

    Args:
        name: Its name in Python.
        value: The value to suggest, if any.

    Examples:
        >>> f"pass {argument('overwrite', True)}"
        'pass `overwrite=True`'
    """
    return _spellings[-1](name, value)


@contextmanager
def arguments_spelled(spelling: Spelling) -> Iterator[None]:
    """Within this block, messages name arguments as another interface does, such as a command's flags.

    Args:
        spelling: Takes the name and the value that were given to `argument`.
    """
    _spellings.append(spelling)
    try:
        yield
    finally:
        _spellings.pop()

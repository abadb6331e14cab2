"""The JSON file that describes a stored folder."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from mammo_io.errors import InputError
from mammo_io.storage.outputs import set_aside

MAX_BYTES = 16 << 20


class Versioned(BaseModel):
    """The base of whatever is stored as JSON.

    Attributes:
        format_version: A subclass's default is the version that is written, and the newest that is read.
    """

    format_version: int = 1

    def save(self, path: str | Path) -> None:
        """Write the fields as JSON.

        Args:
            path: The file, in a folder that exists.
        """
        Path(path).write_text(self.model_dump_json(indent=2) + "\n", encoding="utf-8")


Description = TypeVar("Description", bound=Versioned)


def _check_file(path: Path, made_by: str) -> None:
    """Refuse a description that is absent or too large. ``made_by`` is as for `load_description`."""
    if not path.is_file():
        if set_aside(path).exists():
            raise InputError(f"it is being written, or that was interrupted; repeat `{made_by}`", path.parent)
        raise InputError(f"no {path.name} here; `{made_by}` makes such a folder", path.parent)
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"damaged: it is larger than {MAX_BYTES >> 20} MiB", path)


def load_description(
    path: Path,
    schema: type[Description],
    made_by: str,
    migrate: Callable[[dict[str, Any]], dict[str, Any]] | None = None,
) -> Description:
    """Read a JSON file that `Versioned.save` wrote.

    Args:
        made_by: What makes such a folder, for messages.
        migrate: Brings the fields of an older version up to date. It is given those of any version.

    Raises:
        InputError: The file is absent, damaged, or newer than ``schema``.
    """
    _check_file(path, made_by)
    content = path.read_bytes()
    try:
        version = Versioned.model_validate_json(content).format_version
        if version > schema.model_fields["format_version"].default:
            raise InputError(f"its format version {version} is newer than this release reads; upgrade", path)
        fields = json.loads(content)
        if migrate:
            fields = migrate(fields)
        return schema.model_validate(fields)
    except ValidationError as error:
        problem = error.errors()[0]
        field_name = " ".join(map(str, problem["loc"]))
        raise InputError(f"damaged: {field_name} {problem['msg']}", path) from error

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
    """A subclass's default ``format_version`` is the one that is written, and the newest that is read."""

    format_version: int = 1

    def save(self, path: Path) -> None:
        path.write_text(self.model_dump_json(indent=2) + "\n", encoding="utf-8")


Description = TypeVar("Description", bound=Versioned)


def load_description(
    path: Path,
    schema: type[Description],
    made_by: str,
    migrate: Callable[[dict[str, Any]], dict[str, Any]] | None = None,
) -> Description:
    """Read a JSON file that the command ``made_by`` wrote. ``migrate`` brings an older one up to date."""
    if not path.is_file() and set_aside(path).exists():
        raise InputError(f"it is being written, or that was interrupted; repeat `{made_by}`", path.parent)
    if not path.is_file():
        raise InputError(f"no {path.name} here; `{made_by}` makes such a folder", path.parent)
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"damaged: it is larger than {MAX_BYTES >> 20} MiB", path)
    content = path.read_bytes()
    try:
        version = Versioned.model_validate_json(content).format_version
        if version > schema.model_fields["format_version"].default:
            raise InputError(f"its format version {version} is newer than this release reads; upgrade", path)
        return schema.model_validate(migrate(json.loads(content)) if migrate else json.loads(content))
    except ValidationError as error:
        problem = error.errors()[0]
        raise InputError(f"damaged: {' '.join(map(str, problem['loc']))} {problem['msg']}", path) from error

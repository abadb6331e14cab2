"""What all settings share."""

from collections.abc import Mapping
from difflib import get_close_matches
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from mammo_io.errors import InputError


class Settings(BaseModel):
    """Settings that cannot change once made, and that refuse an unknown name or an impossible value.

    Args:
        **values: Any of the settings, by name.

    Raises:
        InputError: It names the setting, and what is wrong with it.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    def __init__(self, /, **values: Any) -> None:
        try:
            super().__init__(**values)
        except ValidationError as error:
            raise InputError(_first_problem(error, list(type(self).model_fields))) from None

    def replace(self, **changes: Any) -> Self:
        """Return a copy with some settings changed, checked as new settings are.

        Args:
            **changes: The new values, by name. For settings within settings, such as a ``canvas``, a
                dictionary changes only the fields that it names.
        """
        values = {name: getattr(self, name) for name in self.model_fields_set}
        for name, change in changes.items():
            current = getattr(self, name, None)
            if isinstance(current, Settings) and isinstance(change, dict):
                values[name] = current.model_dump() | change
            else:
                values[name] = change
        return type(self)(**values)

    def model_copy(self, *, update: Mapping[str, Any] | None = None, deep: bool = False) -> Self:
        """The same as `replace`. Pydantic's own method would not check the changes.

        Args:
            update: The new values, by name.
            deep: Has no effect, since settings cannot change.
        """
        return self.replace(**(update or {}))


def _first_problem(error: ValidationError, names: list[str]) -> str:
    """Return ``setting: cause`` for the first error. A misspelt setting gets a hint from ``names``."""
    problem = error.errors()[0]
    name = ".".join(map(str, problem["loc"])) or "settings"
    if problem["type"] == "extra_forbidden":
        similar = get_close_matches(name, names, n=1)
        hint = f"; did you mean {similar[0]}?" if similar else ""
        return f"{name}: there is no such setting{hint}"
    if problem["type"] == "value_error":  # From a validator of ours, or from settings within settings.
        return f"{name}: {problem['ctx']['error']}"
    return f"{name}: {problem['msg']}"

"""Options whose choices are those of a library's settings."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, get_args, get_origin

import click

if TYPE_CHECKING:
    from mammo_io import Settings


def _literals(annotation: Any) -> Iterator[str]:
    """Yield the values of a ``Literal``, which may be in a union with ``None``."""
    if get_origin(annotation) is Literal:
        yield from get_args(annotation)
        return
    for member in get_args(annotation):
        yield from _literals(member)


class SettingChoice(click.Choice):
    """The values that one setting allows. Its library is imported only for a command that has the option.

    Args:
        settings: Imports and returns the class of settings.
        name: One of its fields.
    """

    def __init__(self, settings: Callable[[], type["Settings"]], name: str) -> None:
        self._settings = settings
        self._field = name
        self.case_sensitive = False

    @cached_property
    def choices(self) -> tuple[str, ...]:  # type: ignore[override]
        return tuple(_literals(self._settings().model_fields[self._field].annotation))


def index_settings() -> type["Settings"]:
    from mammo_io.cohort import IndexSettings

    return IndexSettings


def bilateral_settings() -> type["Settings"]:
    from mammo_risk.bilateral_settings import BilateralSettings

    return BilateralSettings


def risk_settings() -> type["Settings"]:
    from mammo_risk.deep.settings import RiskSettings

    return RiskSettings

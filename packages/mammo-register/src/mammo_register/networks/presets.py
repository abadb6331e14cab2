"""From a preset, a file of settings and single changes to a network's settings."""

import tomllib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

from mammo_io import Canvas, InputError, Settings, argument
from mammo_register.networks.devices import best_device

AnySettings = TypeVar("AnySettings", bound=Settings)

_SIDE_MULTIPLE = 16  # The networks halve a canvas four times.
_LEAST_ROWS = 64
_LEAST_COLUMNS = 32


def choose_preset(preset: str | None, presets: Mapping[str, object]) -> str:
    """Return the name of the preset to start from.

    Args:
        preset: The caller's choice. By default it is ``paper`` with CUDA. Without, it is ``frozen`` if
            there is such a preset, and else ``small``.
        presets: Those that exist, by name.

    Raises:
        InputError: There is no such preset.
    """
    if preset is None:
        if best_device().type == "cuda":
            return "paper"
        return "frozen" if "frozen" in presets else "small"
    if preset not in presets:
        raise InputError(f"{argument('preset')} must be {' or '.join(presets)}, not {preset!r}")
    return preset


def merge_changes(config: str | Path | None, changes: Mapping[str, Any]) -> dict[str, Any]:
    """Return a file's settings with single changes laid over them. Nothing is checked yet.

    Args:
        config: A TOML file of settings, if any.
        changes: Settings by name. A dictionary, as for ``canvas``, changes only the fields that it names.
    """
    if config is None:
        return dict(changes)
    try:
        merged = tomllib.loads(Path(config).read_text("utf-8-sig"))
    except ValueError as error:
        raise InputError(f"not TOML: {error}", config) from error
    for name, value in changes.items():
        if isinstance(value, dict) and isinstance(merged.get(name), dict):
            merged[name] |= value
        else:
            merged[name] = value
    return merged


def settings_for(
    from_preset: Callable[..., AnySettings],
    settings: AnySettings | None,
    preset: str | None,
    config: str | Path | None,
    changes: Mapping[str, Any],
) -> AnySettings:
    """Return the settings that the arguments of a training function ask for.

    Args:
        from_preset: The settings class's method of that name.
        settings: Whole settings to start from, if they were given.
        preset: Otherwise, the preset to start from.
        config: A TOML file to lay over the preset.
        changes: Settings by name, which outrank all else.

    Raises:
        InputError: ``settings`` comes with a ``preset`` or a ``config``, or a setting is wrong.
    """
    if settings is None:
        return from_preset(preset, config, **changes)
    if preset or config:
        raise InputError(f"give {argument('settings')}, or {argument('preset')} and {argument('config')}")
    return settings.replace(**changes)


def check_canvas(canvas: Canvas) -> None:
    """Refuse a canvas that the networks cannot train on.

    Args:
        canvas: It needs at least 64×32 pixels, and sides that are multiples of 16.
    """
    size = f"{canvas.rows}x{canvas.columns}"
    if canvas.rows < _LEAST_ROWS or canvas.columns < _LEAST_COLUMNS:
        raise InputError(f"canvas: {size} is smaller than {_LEAST_ROWS}x{_LEAST_COLUMNS}")
    if canvas.rows % _SIDE_MULTIPLE or canvas.columns % _SIDE_MULTIPLE:
        raise InputError(f"canvas: both sides of {size} must be multiples of {_SIDE_MULTIPLE}")

"""The entry point."""

import gc
import logging
import os
import sys
import warnings
from pathlib import Path
from typing import Any

import click

from mammo_apps import __version__
from mammo_apps.commands import data, density, measure, predict, register, reproduce, results, train


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        """Show a user's mistake as one message."""
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except (ValueError, OSError) as error:
            from pydantic import ValidationError

            from mammo_io import InputError

            if isinstance(error, ValidationError):
                problem = error.errors()[0]
                cause = problem["msg"].replace("Extra inputs are not permitted", "there is no such setting")
                where = ".".join(map(str, problem["loc"])) or "settings"
                raise click.ClickException(f"{where}: {cause.removeprefix('Value error, ')}") from error
            if isinstance(error, InputError | OSError):
                raise click.ClickException(str(error)) from error
            raise


class _Echo(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        click.echo(f"Warning: {record.getMessage()}", err=True)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.version_option(__version__)
def main() -> None:
    """Breast cancer risk from screening mammograms. For research only."""
    if Path("/sys/kernel/mm/transparent_hugepage").exists():  # Torch then trains a tenth faster on a CPU.
        os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
    warnings.filterwarnings("ignore", module="pydicom|PIL")  # What matters ends up in excluded.csv.
    for package in ("mammo_io", "mammo_features", "mammo_risk"):
        logging.getLogger(package).handlers = [_Echo(logging.WARNING)]


for _command in (
    *data.COMMANDS,
    *measure.COMMANDS,
    density.density,
    train.train,
    predict.predict,
    register.register,
    *results.COMMANDS,
    reproduce.reproduce,
):
    main.add_command(_command)


def run() -> None:
    """The `mammo` program. Collecting garbage among the libraries' objects slows its start and end."""
    gc.set_threshold(100_000)
    try:
        main()
    finally:
        if "triton" not in sys.modules:  # Its bindings would report what is never collected as leaks.
            gc.freeze()

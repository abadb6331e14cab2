"""The entry point."""

import gc
import os
import sys
from pathlib import Path

import click

from mammo_apps import __version__
from mammo_apps.commands import data, density, embed, measure, predict, register, reproduce, results, train
from mammo_apps.messages import speak_for_libraries

_COMMANDS = (
    *data.COMMANDS,
    *measure.COMMANDS,
    density.density,
    embed.embed,
    train.train,
    predict.predict,
    register.register,
    *results.COMMANDS,
    reproduce.reproduce,
)


@click.group(
    commands=_COMMANDS, context_settings={"help_option_names": ["-h", "--help"], "show_default": True}
)
@click.version_option(__version__)
def main() -> None:
    """Breast cancer risk from screening mammograms. For research only."""
    if Path("/sys/kernel/mm/transparent_hugepage").exists():  # Torch then trains a tenth faster on a CPU.
        os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")


speak_for_libraries(main)
main.add_command(data.info)  # It reads no input, and should not wait for mammo_io to load.


def run() -> None:
    """The `mammo` program. Collecting garbage among the libraries' objects slows its start and end."""
    gc.set_threshold(100_000)
    try:
        main()
    finally:
        if "triton" not in sys.modules:  # Its bindings would report what is never collected as leaks.
            gc.freeze()

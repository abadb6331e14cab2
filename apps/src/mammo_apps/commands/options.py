"""Options and output that several commands share."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import wraps
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from mammo_apps.commands.choices import SettingChoice, bilateral_settings, index_settings

if TYPE_CHECKING:
    import pandas as pd

    from mammo_io import Mammogram
    from mammo_io.cohort import Cohort

PATH = click.Path(path_type=Path)
EXISTING = click.Path(exists=True, path_type=Path)
FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


class Size(click.ParamType):
    """Rows and columns, such as 256x128. The libraries' settings say which sizes are allowed."""

    name = "ROWSxCOLS"

    def convert(
        self, value: str, param: click.Parameter | None, ctx: click.Context | None
    ) -> tuple[int, int]:
        match = re.fullmatch(r"(\d+) *[xX×] *(\d+)", value)
        if not match:
            self.fail(f"{value!r} is not like 256x128", param, ctx)
        return int(match[1]), int(match[2])


def all_of(*options: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """Return one decorator that adds these options, in this order."""

    def add_all(command: Any) -> Any:
        for option in reversed(options):
            command = option(command)
        return command

    return add_all


def out_option(what: str) -> Callable[[Any], Any]:
    """Return the required option --out, with ``what`` as its help."""
    return click.option("--out", type=PATH, required=True, help=what)


seed_option = click.option(
    "--seed", type=click.IntRange(0, 2**32 - 1), default=0, help="Fixes all random choices."
)
levels_option = click.option(
    "--levels", "n_levels", type=click.IntRange(2, 4096), default=32, help="Grey levels for texture."
)
view_option = click.option(
    "--view", type=SettingChoice(bilateral_settings, "view"), help="[default: CC if there, else MLO]"
)
horizon_option = click.option(
    "--horizon",
    "horizon_years",
    type=click.FloatRange(0, 50, min_open=True),
    default=2.0,
    help="Years that count as near.",
)
cache_option = click.option(
    "--cache",
    type=click.Path(file_okay=False, path_type=Path),
    expose_value=False,
    callback=lambda ctx, _, folder: ctx.meta.update(cache=folder),
    help="Keep results for each image here, and not in the cohort, as when that is read-only.",
)
overwrite_option = click.option(
    "--overwrite", is_flag=True, help="Replace a model in --out that is of another kind or cohort."
)
shortcuts_option = click.option(
    "--accept-shortcuts",
    is_flag=True,
    help="Train even if the vendor, date or the like gives the outcome away.",
)
date_order_option = click.option(
    "--date-order",
    type=SettingChoice(index_settings, "date_order"),
    help="How to read 01/02/2020, if no other date in the table settles it.",
)


encoder_options = all_of(
    click.option(
        "--encoder",
        metavar="NAME",
        help="A timm name, a Hugging Face repository, a safetensors file, or the folder of a model.",
    ),
    click.option("--encoder-weights", type=FILE, help="Its safetensors file, instead of a download."),
)


def _aliases(ctx: click.Context, param: click.Parameter, values: Sequence[str]) -> list[tuple[str, str]]:
    """Return our name and the user's for each --column."""
    aliases = []
    for value in values:
        ours, _, theirs = value.partition("=")
        if not (ours.strip() and theirs.strip()):
            raise click.BadParameter("write it like patient_id=MRN")
        aliases.append((ours.strip(), theirs.strip()))
    return aliases


column_option = click.option(
    "--column",
    "columns",
    metavar="OURS=YOURS",
    multiple=True,
    callback=_aliases,
    help="Your name for one of our columns, such as patient_id=MRN. Repeat it for others.",
)


def parallel_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add --jobs and --scheduler, which hold for all that the command does."""

    @click.option(
        "--jobs", type=click.IntRange(1, 1024), help="Images at once.  [default: the cores, up to 16]"
    )
    @click.option(
        "--scheduler", metavar="ADDRESS", help="Work on this Dask cluster, such as tcp://node:8786."
    )
    @wraps(command)
    def within_workers(jobs: int | None, scheduler: str | None, **options: Any) -> None:
        from mammo_io.parallel import workers

        if jobs and scheduler:
            raise click.UsageError("give --jobs or --scheduler; a cluster uses all of its workers")
        with workers(jobs, scheduler):
            command(**options)

    return within_workers


def echo_table(table: "pd.DataFrame") -> None:
    click.echo(table.to_string(index=False))


def read_image(path: Path, spacing_mm: float | None) -> "Mammogram":
    """Read an image, with --spacing-mm instead of its tags if that was given."""
    from mammo_io import read

    image = read(path)
    return replace(image, spacing_mm=(spacing_mm, spacing_mm)) if spacing_mm else image


def cache_folder() -> Path | None:
    """Return what the running command's --cache names, or ``None`` if it was not given."""
    return click.get_current_context().meta.get("cache")


def load_cohort(folder: Path) -> "Cohort":
    """Open a cohort, with the cache that --cache names."""
    from mammo_io.cohort import Cohort

    return Cohort.load(folder, cache_folder())


def refuse_overwriting(inputs: Iterable[Path | None], outputs: Sequence[Path | None]) -> None:
    """Refuse to write over an input file, or over a part of an input cohort or model.

    ``None`` among the paths is ignored. To refuse is to raise `InputError`.
    """
    from mammo_io.cohort import COHORT_FOLDER
    from mammo_io.models import MODEL_FOLDER
    from mammo_io.storage import refuse_overwriting as refuse

    given = [path for path in inputs if path]
    parts = [path / name for path in given for name in (*COHORT_FOLDER.names, *MODEL_FOLDER.names)]
    refuse([*given, *parts], outputs)


def refuse_overwriting_sources(cohort: "Cohort", out: Path | None) -> None:
    """Refuse an ``out`` that is a cohort's image, excluded file, or table of outcomes or overrides."""
    from mammo_io.storage import refuse_overwriting as refuse

    tables = [cohort.info.outcomes_file, *set(cohort.applied_overrides.table)]
    refuse(chain(tables, cohort.images.path, cohort.excluded.path), [out])

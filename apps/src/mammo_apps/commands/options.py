"""Options and output that several commands share."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    import pandas as pd

    from mammo_io import Mammogram
    from mammo_io.cohort import Cohort

PATH = click.Path(path_type=Path)
EXISTING = click.Path(exists=True, path_type=Path)
MAX_SIDE = 6000


class Size(click.ParamType):
    name = "ROWSxCOLS"

    def __init__(self, multiple: int = 1) -> None:
        self.multiple = multiple

    def convert(
        self, value: str, param: click.Parameter | None, ctx: click.Context | None
    ) -> tuple[int, int]:
        match = re.fullmatch(r"(\d+) *[xX×] *(\d+)", value)
        if not match:
            self.fail(f"{value!r} is not like 256x128", param, ctx)
        rows, columns = int(match[1]), int(match[2])
        if rows < 64 or columns < 32 or max(rows, columns) > MAX_SIDE:
            self.fail(f"{value} is not between 64x32 and {MAX_SIDE}x{MAX_SIDE}", param, ctx)
        if rows % self.multiple or columns % self.multiple:
            self.fail(f"both sides must be multiples of {self.multiple}", param, ctx)
        return rows, columns


def out_option(what: str) -> Callable[[Any], Any]:
    return click.option("--out", type=PATH, required=True, help=what)


seed_option = click.option(
    "--seed", type=click.IntRange(0, 2**32 - 1), default=0, help="Fixes all random choices."
)
levels_option = click.option(
    "--levels", "n_levels", type=click.IntRange(2, 4096), default=32, help="Grey levels for texture."
)
view_option = click.option(
    "--view", type=click.Choice(["CC", "MLO"], case_sensitive=False), help="[default: CC if there, else MLO]"
)
horizon_option = click.option(
    "--horizon", type=click.FloatRange(0, 50, min_open=True), default=2.0, help="Years that count as near."
)
date_order_option = click.option(
    "--date-order",
    type=click.Choice(["day-first", "month-first"]),
    help="How to read 01/02/2020, if no other date in the table settles it.",
)


def _aliases(ctx: click.Context, param: click.Parameter, values: Sequence[str]) -> list[tuple[str, str]]:
    pairs = [value.partition("=") for value in values]
    if not all(ours.strip() and theirs.strip() for ours, _, theirs in pairs):
        raise click.BadParameter("write it like patient_id=MRN")
    return [(ours.strip(), theirs.strip()) for ours, _, theirs in pairs]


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


def echo_exclusions(excluded: "pd.DataFrame") -> None:
    from mammo_io.cohort import reason_counts

    for reason, count in reason_counts(excluded.reason).items():
        click.echo(f"{count} files left out: {reason}")


def read_image(path: Path, spacing_mm: float | None) -> "Mammogram":
    """Read an image, with --spacing-mm instead of its tags if that was given."""
    from mammo_io import read

    image = read(path)
    return replace(image, spacing_mm=(spacing_mm, spacing_mm)) if spacing_mm else image


def open_for_training(cohort: Path, out: Path, kind: str) -> "Cohort":
    """Load the cohort, and find out now, not after training, if the model cannot be saved."""
    from mammo_io.cohort import Cohort
    from mammo_io.models import MODEL_FOLDER, model_kind, own_part

    MODEL_FOLDER.check(out)
    own_part(out, "training")
    if (out / MODEL_FOLDER.marker).exists() and (found := model_kind(out)) != kind:
        raise click.ClickException(
            f"{out}: it holds a {found} model, which would be lost; use another folder"
        )
    return Cohort.load(cohort)


def refuse_overwriting(inputs: Sequence[Path | None], outputs: Sequence[Path | None]) -> None:
    """Refuse to write over an input file, or over a part of an input cohort or model."""
    from mammo_io.cohort import COHORT_FOLDER
    from mammo_io.models import MODEL_FOLDER

    parts = [name for kind in (COHORT_FOLDER, MODEL_FOLDER) for name in (kind.marker, *kind.others)]
    read = {(path / part).resolve() for path in inputs if path for part in ("", *parts)}
    for path in outputs:
        if path and path.is_file() and path.resolve() in read:
            raise click.ClickException(f"{path}: this is an input; write to another file")

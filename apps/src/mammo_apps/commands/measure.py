"""Commands that measure a left and a right breast."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from mammo_apps.commands.choices import SettingChoice, bilateral_settings
from mammo_apps.commands.options import (
    EXISTING,
    all_of,
    cache_option,
    levels_option,
    load_cohort,
    out_option,
    parallel_options,
    read_image,
    refuse_overwriting,
    refuse_overwriting_sources,
)

if TYPE_CHECKING:
    import pandas as pd

    from mammo_io import Mammogram
    from mammo_io.cohort import Cohort


_cohort_or_pair = all_of(
    click.argument("cohort", type=EXISTING, required=False),
    click.option("--left", type=EXISTING, help="With --right, instead of a cohort."),
    click.option("--right", type=EXISTING),
    click.option(
        "--spacing-mm",
        type=click.FloatRange(0.01, 10),
        help="The pixel size of --left and --right, instead of their tags.",
    ),
)


def _open(
    out: Path, cohort: Path | None, left: Path | None, right: Path | None, spacing_mm: float | None
) -> "Cohort | tuple[Mammogram, Mammogram]":
    """Return the cohort, or the left and the right image, once it is sure that ``out`` is none of them.

    Give either ``cohort``, a folder, or both images: anything else is a usage error. ``spacing_mm`` is only
    for images, and replaces their tags' pixel size.
    """
    refuse_overwriting([cohort, left, right], [out])
    if left and right and not cohort:
        return read_image(left, spacing_mm), read_image(right, spacing_mm)
    if not cohort or left or right or spacing_mm:
        raise click.UsageError("give either COHORT, or --left and --right")
    loaded = load_cohort(cohort)
    refuse_overwriting_sources(loaded, out)
    return loaded


def _write(table: "pd.DataFrame | list[dict[str, Any]]", out: Path) -> None:
    """Write a table, or its rows, to the CSV file ``out``, and say so."""
    import pandas as pd

    from mammo_io.tables import write_table

    write_table(pd.DataFrame(table), out)
    click.echo(f"Wrote {len(table)} rows to {out}")


@click.command()
@_cohort_or_pair
@out_option("The CSV file.")
@levels_option
@click.option("--names", is_flag=True, help="Instead list each feature's name and its number in the paper.")
@cache_option
@parallel_options
def features(out: Path, n_levels: int, names: bool, **source: Any) -> None:
    """Write the 592 bilateral features of each exam and view in COHORT, or of two images."""
    from mammo_features import FEATURES, FeatureSettings, bilateral_features
    from mammo_features.table import feature_table, usual_spacing_mm

    if names:
        if any(source.values()):
            raise click.UsageError("--names takes no images")
        _write([{"name": name, **feature._asdict()} for name, feature in FEATURES.items()], out)
        return
    opened = _open(out, **source)
    settings = FeatureSettings(n_levels=n_levels)
    if isinstance(opened, tuple):
        left, right = opened
        _write([bilateral_features(left, right, settings)], out)
    else:
        settings = settings.replace(spacing_mm=usual_spacing_mm(opened.images))
        _write(feature_table(opened, settings), out)


@click.command()
@_cohort_or_pair
@out_option("The picture: PNG, SVG or PDF.")
@click.option("--patient", help="[default: the first]")
@click.option("--exam", help="[default: her latest]")
@click.option("--view", type=SettingChoice(bilateral_settings, "view"), help="[default: CC if there]")
def regions(out: Path, patient: str | None, exam: str | None, view: str | None, **source: Any) -> None:
    """Draw the steps for one exam: grey value, optical density, and the whole and dense regions."""
    from mammo_features.figure import steps_figure
    from mammo_features.table import one_pair
    from mammo_io.storage import new_file

    if out.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise click.BadParameter("it must end in .png, .svg or .pdf", param_hint="--out")
    opened = _open(out, **source)
    left, right = opened if isinstance(opened, tuple) else one_pair(opened, patient, exam, view)
    figure = steps_figure(left, right)
    with new_file(out) as draft:
        figure.savefig(draft, dpi=130)
    click.echo(f"Wrote {out}")


COMMANDS = (features, regions)

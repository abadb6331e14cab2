"""`mammo density`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from mammo_apps.commands.options import (
    EXISTING,
    PATH,
    cache_option,
    column_option,
    date_order_option,
    load_cohort,
    out_option,
    parallel_options,
    read_image,
    refuse_overwriting,
    refuse_overwriting_sources,
)

if TYPE_CHECKING:
    import pandas as pd


def _of_many(
    source: Path, out: Path, threshold: Any, pictures: Path | None, table_options: dict[str, Any]
) -> "pd.DataFrame":
    """Return `density_table` of a cohort's folder, a manifest or a folder of DICOMs.

    ``threshold`` and ``pictures`` are as for that function. ``out`` is not written, only refused if a cohort
    was made from it. ``table_options`` are `IndexSettings` by name, which a cohort ignores.
    """
    from mammo_features.density.table import density_table
    from mammo_io.cohort import COHORT_FOLDER, IndexSettings

    if not COHORT_FOLDER.is_at(source):
        return density_table(source, threshold, pictures=pictures, settings=IndexSettings(**table_options))
    cohort = load_cohort(source)
    refuse_overwriting_sources(cohort, out)
    return density_table(cohort, threshold, pictures=pictures)


def _of_images(
    paths: dict[str, Path], spacing_mm: float | None, threshold: Any, pictures: Path | None
) -> "pd.DataFrame":
    """Measure one or two images. The keys of ``paths`` are ``left``, ``right`` or ``either``.

    ``spacing_mm``, if given, replaces the tags' pixel size. ``threshold`` and ``pictures`` are as for
    `density_table`. The result has one row.
    """
    import pandas as pd

    from mammo_features import breast_density
    from mammo_features.density.table import density_of_images

    if threshold == "paper" and (pictures or paths.keys() != {"left", "right"}):
        raise click.UsageError("--threshold paper needs both breasts, and draws no pictures")
    images = {side: read_image(path, spacing_mm) for side, path in paths.items()}
    if threshold == "paper":
        return pd.DataFrame([breast_density(images["left"], images["right"], threshold)])
    return density_of_images(**images, pictures=pictures)


@click.command()
@click.argument("source", type=EXISTING, required=False)
@click.option("--left", type=EXISTING, help="An image of the left breast, instead of SOURCE.")
@click.option("--right", type=EXISTING, help="An image of the right breast, with or without --left.")
@click.option(
    "--spacing-mm",
    type=click.FloatRange(0.01, 10),
    help="The pixel size of single images, instead of their tags.",
)
@out_option("The CSV file.")
@click.option("--pictures", type=PATH, help="A folder for pictures of the pixels that were counted.")
@click.option(
    "--threshold",
    type=click.Choice(["contrast", "paper"]),
    default="contrast",
    help="contrast measures each image alone. paper uses the mean of both breasts, which makes about half of "
    "any breast dense.",
)
@date_order_option
@column_option
@cache_option
@parallel_options
def density(
    source: Path | None,
    left: Path | None,
    right: Path | None,
    spacing_mm: float | None,
    out: Path,
    pictures: Path | None,
    threshold: Any,
    **tables: Any,
) -> None:
    """Write the area, dense area, percent density and density class of each breast.

    SOURCE is a cohort, a manifest, a folder of DICOMs or one image.
    """
    if bool(source) == bool(left or right):
        raise click.UsageError("give either SOURCE, or --left, --right or both")
    from mammo_io.image import is_image
    from mammo_io.tables import write_table

    refuse_overwriting([source, left, right], [out])
    if is_image(out):  # A folder or a manifest may hold it.
        raise click.ClickException(f"{out}: this is an input, or another image; write to another file")
    if source and not is_image(source):
        if spacing_mm:
            raise click.UsageError("--spacing-mm is for single images; a manifest has the column spacing_mm")
        table = _of_many(source, out, threshold, pictures, tables)
    else:
        paths = {"left": left, "right": right, "either": source}
        table = _of_images(
            {side: path for side, path in paths.items() if path}, spacing_mm, threshold, pictures
        )
    write_table(table, out)
    noted = (table.notes != "").sum() if "notes" in table else 0
    if noted:
        click.echo(f"{noted} rows have an empty value or an implant; see the column notes")
    and_pictures = f", and pictures to {pictures}" if pictures else ""
    click.echo(f"Wrote {len(table)} rows to {out}{and_pictures}")

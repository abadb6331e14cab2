"""`mammo density`."""

from pathlib import Path
from typing import Any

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
    import pandas as pd

    from mammo_features import breast_density
    from mammo_features.density.table import density_of_images, density_table
    from mammo_io.cohort import COHORT_FOLDER, IndexSettings
    from mammo_io.image import is_image
    from mammo_io.tables import write_table

    refuse_overwriting([source, left, right], [out])
    if is_image(out):  # A folder or a manifest may hold it.
        raise click.ClickException(f"{out}: this is an input, or another image; write to another file")
    if source and not is_image(source):
        if spacing_mm:
            raise click.UsageError("--spacing-mm is for single images; a manifest has the column spacing_mm")
        cohort = load_cohort(source) if COHORT_FOLDER.is_at(source) else None
        if cohort:
            refuse_overwriting_sources(cohort, out)
        table = density_table(
            cohort or source, threshold, pictures=pictures, settings=IndexSettings(**tables)
        )
    elif threshold == "paper":
        if pictures or not (left and right):
            raise click.UsageError("--threshold paper needs both breasts, and draws no pictures")
        values = breast_density(read_image(left, spacing_mm), read_image(right, spacing_mm), threshold)
        table = pd.DataFrame([values])
    else:
        paths = {"left": left, "right": right, "either": source}
        images = {name: read_image(path, spacing_mm) for name, path in paths.items() if path}
        table = density_of_images(**images, pictures=pictures)
    write_table(table, out)
    if "notes" in table and (noted := (table.notes != "").sum()):
        click.echo(f"{noted} rows have an empty value or an implant; see the column notes")
    click.echo(f"Wrote {len(table)} rows to {out}" + (f", and pictures to {pictures}" if pictures else ""))

"""`mammo embed`."""

from pathlib import Path
from typing import Any

import click

from mammo_apps.commands.options import (
    EXISTING,
    cache_folder,
    cache_option,
    column_option,
    date_order_option,
    encoder_options,
    load_cohort,
    out_option,
    parallel_options,
    refuse_overwriting,
    refuse_overwriting_sources,
)


@click.command()
@click.argument("source", type=EXISTING)
@out_option("A .csv file for pandas, or an .npz file for NumPy.")
@encoder_options
@date_order_option
@column_option
@cache_option
@parallel_options
def embed(source: Path, out: Path, **options: Any) -> None:
    """Write a vector for each image: the mean of a pretrained encoder's features over the breast.

    SOURCE is a cohort, a manifest, a folder of DICOMs or one image.
    """
    from mammo_io.cohort import COHORT_FOLDER
    from mammo_risk.deep.embedding import check_embedding_file, embed, write_embeddings

    check_embedding_file(out)
    refuse_overwriting([source], [out])
    if COHORT_FOLDER.is_at(source):
        refuse_overwriting_sources(load_cohort(source), out)
    table = embed(source, cache=cache_folder(), scratch_in=out.parent, **options)
    write_embeddings(table, out)
    click.echo(f"Wrote vectors of {len(table)} images to {out}")

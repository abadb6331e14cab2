"""`mammo register`."""

from pathlib import Path

import click

from mammo_apps.commands.options import (
    EXISTING,
    cache_option,
    echo_table,
    load_cohort,
    out_option,
    parallel_options,
    refuse_overwriting,
)


def _register_cohort(folder: Path, out: Path, model: Path | None, split: str) -> None:
    from mammo_io.cohort import SPLITS
    from mammo_register import register_cohort
    from mammo_register.export import COHORT_REGISTRATION_FOLDER, save_cohort_registration

    COHORT_REGISTRATION_FOLDER.check(out)
    registration = register_cohort(load_cohort(folder).only(*SPLITS if split == "all" else [split]), model)
    save_cohort_registration(registration, out)
    echo_table(registration.summary().round(3))
    doubtful, kind = (registration.table.doubts != "").sum(), " (simulated)" * registration.simulated
    click.echo(f"{doubtful} of {len(registration.table)} alignments are doubtful{kind}\nWrote {out}")


@click.command()
@click.argument("current", type=EXISTING)
@click.argument("prior", type=EXISTING, required=False)
@out_option("The folder for the results.")
@click.option(
    "--model", type=EXISTING, help="A model from `mammo train regnet`.  [default: no training needed]"
)
@click.option("--points", type=EXISTING, help="A table of x,y on CURRENT, to be found in PRIOR.")
@click.option("--prior-points", type=EXISTING, help="A table of x,y on PRIOR, to be found in CURRENT.")
@click.option("--allow-mismatch", is_flag=True, help="Also align opposite sides or different views.")
@click.option(
    "--split", type=click.Choice(["train", "validation", "test", "all"]), default="all", help="Of a cohort."
)
@cache_option
@parallel_options
def register(
    current: Path,
    prior: Path | None,
    out: Path,
    model: Path | None,
    points: Path | None,
    prior_points: Path | None,
    allow_mismatch: bool,
    split: str,
) -> None:
    """Align the PRIOR image to the CURRENT one. If CURRENT is a cohort, align all of its priors."""
    if current.is_dir() == bool(prior):
        raise click.UsageError("give two images, or one cohort")
    if prior is None:
        if points or prior_points:
            raise click.UsageError("points need one pair of images, not a cohort")
        return _register_cohort(current, out, model, split)
    from mammo_io import read
    from mammo_register import register
    from mammo_register.export import REGISTRATION_FOLDER, save_registration

    refuse_overwriting([current, prior, points, prior_points], REGISTRATION_FOLDER.files_in(out))
    registration = register(read(current), read(prior), model, allow_mismatch=allow_mismatch)
    save_registration(registration, out, points, prior_points)
    summary = (
        "NCC {ncc_before:.3f} to {ncc_final:.3f}, inside the breast {breast_ncc_before:.3f} to "
        "{breast_ncc_final:.3f}; Dice {dice_final:.3f}; {folded_percent:.2f}% folded"
    )
    doubts = (f"Doubtful: {doubt}" for doubt in registration.doubts)
    click.echo("\n".join([summary.format(**registration.quality), *doubts, f"Wrote {out}"]))

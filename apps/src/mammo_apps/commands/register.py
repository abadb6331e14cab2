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

# The libraries are imported inside the functions, so that --help does not wait for torch.


def _register_cohort(folder: Path, out: Path, model: Path | None, split: str) -> None:
    """Align the priors of one split of a cohort, or of "all". Write the results and print their summary.

    Args:
        folder: The cohort's folder.
        out: The folder for the results.
        model: A trained MammoRegNet's folder, or ``None`` for the method that needs no training.
        split: ``train``, ``validation``, ``test`` or ``all``.
    """
    from mammo_io.cohort import SPLITS
    from mammo_register import register_cohort
    from mammo_register.export import COHORT_REGISTRATION_FOLDER, save_cohort_registration

    COHORT_REGISTRATION_FOLDER.check(out)
    splits = SPLITS if split == "all" else [split]
    registration = register_cohort(load_cohort(folder).only(*splits), model)
    save_cohort_registration(registration, out)

    echo_table(registration.summary().round(3))
    doubtful = (registration.table.doubts != "").sum()
    remark = " (simulated)" if registration.simulated else ""
    click.echo(f"{doubtful} of {len(registration.table)} alignments are doubtful{remark}")


def _register_pair(
    current: Path,
    prior: Path,
    out: Path,
    model: Path | None,
    points: Path | None,
    prior_points: Path | None,
    allow_mismatch: bool,
) -> None:
    """Align two image files. Write the results and print their quality.

    Args:
        current: The image that stays in place.
        prior: The image that is moved.
        out: The folder for the results.
        model: A trained MammoRegNet's folder, or ``None`` for the method that needs no training.
        points: A table of x,y on the current image, to be found in the prior.
        prior_points: A table of x,y on the prior, to be found in the current image.
        allow_mismatch: Also align opposite sides or different views.
    """
    from mammo_register import register
    from mammo_register.export import REGISTRATION_FOLDER, save_registration

    refuse_overwriting([current, prior, points, prior_points], REGISTRATION_FOLDER.files_in(out))
    registration = register(current, prior, model, allow_mismatch=allow_mismatch)
    save_registration(registration, out, points, prior_points)

    quality = registration.quality
    click.echo(
        f"NCC {quality.ncc_before:.3f} to {quality.ncc_final:.3f}, "
        f"inside the breast {quality.breast_ncc_before:.3f} to {quality.breast_ncc_final:.3f}; "
        f"Dice {quality.dice_final:.3f}; {quality.folded_percent:.2f}% folded"
    )
    for doubt in registration.doubts:
        click.echo(f"Doubtful: {doubt}")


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
    if prior is None and current.is_dir():
        if points or prior_points:
            raise click.UsageError("points need one pair of images, not a cohort")
        _register_cohort(current, out, model, split)
    elif prior is not None and not current.is_dir():
        _register_pair(current, prior, out, model, points, prior_points, allow_mismatch)
    else:
        raise click.UsageError("give two images, or one cohort")
    click.echo(f"Wrote {out}")

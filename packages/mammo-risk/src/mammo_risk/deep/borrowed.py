"""What was trained apart from a risk model, and must not bring its test women with it."""

from pathlib import Path

from mammo_io import Canvas, InputError, argument
from mammo_io.cohort import Cohort
from mammo_io.models import TrainedOn
from mammo_register import RegNetModel


def load_regnet(regnet: RegNetModel | str | Path | None) -> RegNetModel | None:
    """Open a model's folder. Anything else is passed on."""
    return RegNetModel.load(regnet) if isinstance(regnet, str | Path) else regnet


def check_regnet(regnet: RegNetModel, cohort: Cohort, canvas: Canvas, *, unrelated: bool) -> None:
    """Refuse a MammoRegNet that does not suit the canvas, or may have seen the cohort's test women.

    It suits if both canvases are cropped, or neither. ``cohort`` is whole, with its test split. ``unrelated``
    vouches that it saw none of them, for a model that cannot tell. To refuse is to raise `InputError`.
    """
    its_name = f"the {argument('regnet')} model"
    if regnet.canvas.crop != canvas.crop:
        raise InputError(
            f"only one of {its_name} and this one crops its canvas, so the alignment would be wrong. Train "
            f"both with one {argument('preset')}, or set canvas.crop alike with {argument('config')}"
        )
    vouching = f", or pass {argument('unrelated_regnet', True)} if they share no woman"
    _check_unseen(regnet.card.trained_on, cohort, its_name, None if unrelated else vouching)


def check_starting_point(trained_on: TrainedOn, cohort: Cohort, name: str, *, unrelated: bool) -> None:
    """Refuse a risk model, or its encoder, that may have seen the cohort's test women.

    ``name`` is the argument that gave it. ``cohort`` and ``unrelated`` are as for `check_regnet`.
    """
    vouching = f", or pass {argument('unrelated_model', True)} if they share no woman"
    _check_unseen(trained_on, cohort, f"the {argument(name)} model", None if unrelated else vouching)


def _check_unseen(trained_on: TrainedOn, cohort: Cohort, its_name: str, how_to_vouch: str | None) -> None:
    """Refuse a model that has seen a test woman. One that cannot tell passes without ``how_to_vouch``."""
    test = cohort.of_exams(cohort.exams[cohort.exams.split == "test"])
    seen = trained_on.seen_women(test)
    if seen:
        raise InputError(
            f"{its_name} was trained on {len(seen)} of these test women; train one on this cohort"
        )
    if seen is None and how_to_vouch is not None:
        raise InputError(
            f"{its_name} comes from another cohort or split, so it may have seen these test women. Train one "
            f"on this cohort{how_to_vouch}"
        )

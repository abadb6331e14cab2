"""A MammoRegNet that was trained apart from the risk model, and must not bring its test women with it."""

from pathlib import Path

from mammo_io import Canvas, InputError, argument
from mammo_io.cohort import Cohort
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
    test = cohort.of_exams(cohort.exams[cohort.exams.split == "test"])
    seen = regnet.card.trained_on.seen_women(test)
    if seen:
        raise InputError(
            f"{its_name} was trained on {len(seen)} of these test women; train one on this cohort"
        )
    if seen is None and not unrelated:
        raise InputError(
            f"{its_name} comes from another cohort or split, so it may have seen these test women. Train one "
            f"on this cohort, or pass {argument('unrelated_regnet', True)} if they share no woman"
        )

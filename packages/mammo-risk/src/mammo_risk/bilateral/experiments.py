"""The optical-density paper's comparison of schemes: on one split, and by repeated cross-validation."""

from dataclasses import dataclass
from functools import partial
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from mammo_features import FEATURE_NAMES, FeatureSettings
from mammo_features.table import feature_table, usual_spacing_mm
from mammo_io import InputError, argument
from mammo_io.cohort import EXAM_KEY, Cohort
from mammo_io.parallel import Work, workers
from mammo_io.storage import ArrayProducer
from mammo_risk.bilateral.exams import check_paired_shortcuts, feature_matrix, labels_of, usual_view
from mammo_risk.bilateral.folds import count_women, folds_by_woman, paper_split, row_mask
from mammo_risk.bilateral.presets import make_scheme
from mammo_risk.bilateral_settings import Images, Preset, SchemeName, View

_FOLDS = 5
_MIN_WOMEN_PER_CLASS = 6


class ComparedScheme(NamedTuple):
    """A line of the paper's table III.

    Attributes:
        name: As for `make_scheme`.
        images: As for `make_scheme`.
    """

    name: SchemeName
    images: Images


COMPARED_SCHEMES = (
    ComparedScheme("maximum", "od"),
    ComparedScheme("maximum", "gv"),
    ComparedScheme("minimum", "od"),
    ComparedScheme("minimum", "gv"),
    ComparedScheme("mean", "od"),
    ComparedScheme("mean", "gv"),
    ComparedScheme("one-stage", "od"),
    ComparedScheme("one-stage", "gv"),
    ComparedScheme("one-stage", "both"),
    ComparedScheme("two-stage", "both"),
)
"""The ten schemes that `compare_schemes` fits, in the order of its scores."""


@dataclass(frozen=True, eq=False)
class SchemeComparison:
    """The scores of each of `COMPARED_SCHEMES`. None comes from a fit that saw its woman.

    Attributes:
        view: The view that was compared.
        exams: The ``patient_id``, ``exam_id`` and ``label`` of each row. Women who must stay together, such
            as duplicates, share a ``patient_id``.
        one_split: ``(rows, schemes)``, NaN but for the held-out women.
        repeated: ``(repeats, rows, schemes)``, from cross-validation.
        folds: How many folds each repeat has.
        selected: The ``name`` of each feature kept on the one split, and the ``share`` of all folds that kept
            it too.
        shortcuts: The facts of acquisition that give the outcome away, and were accepted.
    """

    view: str
    exams: pd.DataFrame
    one_split: np.ndarray
    repeated: np.ndarray
    folds: int
    selected: pd.DataFrame
    shortcuts: tuple[str, ...]


class _Fold(NamedTuple):
    repeat: int  # From 0.
    is_held_out: np.ndarray  # For each row.


def _labelled_features(cohort: Cohort, exams: pd.DataFrame, view: str) -> pd.DataFrame:
    """Add the features and the ``woman`` to those of these labelled exams that have both breasts.

    ``exams`` has ``patient_id``, ``exam_id`` and ``label``. Those without this view of both breasts are
    dropped. Women who must stay together, such as duplicates, share a ``woman``.
    """
    settings = FeatureSettings(spacing_mm=usual_spacing_mm(cohort.images))
    features = feature_table(cohort.of_exams(exams), settings, view)
    table = exams.merge(features[[*EXAM_KEY, *FEATURE_NAMES]])
    return table.assign(woman=cohort.women_of(table.patient_id))


def _check_enough_women(is_case: np.ndarray, women: np.ndarray, view: str) -> None:
    """Raise `InputError` if either class has too few women to compare the schemes.

    ``is_case`` and ``women`` have each row's boolean and woman. ``view`` is for the message.
    """
    counts = count_women(is_case, women)
    if counts.in_rarer_class < _MIN_WOMEN_PER_CLASS:
        raise InputError(
            f"{counts.cases} cases and {counts.healthy} healthy women have both {view} views, and "
            f"{_MIN_WOMEN_PER_CLASS} of each are needed; index more women, or change "
            f"{argument('horizon_years')}"
        )


def _repeated_folds(is_case: np.ndarray, women: np.ndarray, repeats: int, seed: int) -> list[_Fold]:
    """Return all folds of all repeats. Each repeat divides the rows with a seed of its own.

    ``is_case`` and ``women`` have each row's boolean and woman, whose rows stay together.
    """
    folds = []
    for repeat in range(repeats):
        repeat_seed = (seed + 1 + repeat) % 2**32
        for fold in folds_by_woman(is_case, women, _FOLDS, repeat_seed):
            folds.append(_Fold(repeat, row_mask(fold.held_out, len(is_case))))
    return folds


def _fit_schemes(table: pd.DataFrame, preset: Preset, seed: int, is_held_out: np.ndarray) -> np.ndarray:
    """Fit every scheme to the rows of `_labelled_features` that are not held out.

    ``is_held_out`` has a boolean for each row. The schemes are in the order of `COMPARED_SCHEMES`.

    Returns:
        One record, so that the cache can keep it: the ``(held-out rows, schemes)`` ``scores``, and whether
        the last scheme ``kept`` each feature.
    """
    inputs = feature_matrix(table)
    labels = table.label.to_numpy()
    women = table.woman.to_numpy()
    scores = []
    for name, images in COMPARED_SCHEMES:
        scheme = make_scheme(name, images, preset, seed)
        scheme.fit(inputs[~is_held_out], labels[~is_held_out], women[~is_held_out])
        scores.append(scheme.predict_proba(inputs[is_held_out])[:, 1])
    kept = np.isin(np.arange(len(FEATURE_NAMES)), scheme.informative_columns())
    fields = [("scores", float, (is_held_out.sum(), len(COMPARED_SCHEMES))), ("kept", bool, len(kept))]
    return np.array((np.transpose(scores), kept), fields)


def _cached_fits(
    cohort: Cohort, table: pd.DataFrame, preset: Preset, seed: int, held_out: list[np.ndarray]
) -> list[np.ndarray]:
    """Return the record of `_fit_schemes` for each mask of held-out rows, through the cohort's cache.

    ``table`` is from `_labelled_features`. The records are in the order of the masks.
    """
    table_digest = sha256(pd.util.hash_pandas_object(table).to_numpy().tobytes()).hexdigest()
    producer = ArrayProducer[np.ndarray](
        "schemes",
        version=1,
        key=lambda is_held_out: [table_digest, preset, seed, is_held_out.tobytes().hex()],
        compute=partial(_fit_schemes, table, preset, seed),
        work=Work("Fitting", local=True),
    )
    with workers(jobs=1):  # A fit is mostly Python, so threads would only wait for each other.
        fits = cohort.cache.results(producer, held_out)
    return [fit.open() for fit in fits]


def compare_schemes(
    cohort: Cohort | str | Path,
    *,
    preset: Preset = "paper",
    view: View | None = None,
    horizon_years: float = 2,
    repeats: int = 10,
    accept_shortcuts: bool = False,
    seed: int = 0,
) -> SchemeComparison:
    """Compare the paper's schemes on one 138:30 split, as it did, and by repeated cross-validation.

    Every woman whose outcome is known is used, whatever her split. Each fit is cached, so a stopped run
    resumes.

    Args:
        cohort: A cohort with outcomes, or its folder.
        preset: As for `make_scheme`.
        view: As in `BilateralSettings`.
        horizon_years: As in `BilateralSettings`.
        repeats: How often to repeat the five-fold cross-validation.
        accept_shortcuts: Go on even if the vendor, date or the like gives the outcome away.
        seed: Fixes all random choices.

    Raises:
        InputError: The cohort has a shortcut, or fewer than six women of either class.
    """
    cohort = Cohort.of(cohort)
    view = view or usual_view(cohort)
    labels = labels_of(cohort.exams, horizon_years)
    exams = cohort.exams[EXAM_KEY].assign(label=labels).dropna().astype({"label": int})
    shortcuts = check_paired_shortcuts(cohort, view, accepted=accept_shortcuts)
    table = _labelled_features(cohort, exams, view)
    is_case = table.label.to_numpy() == 1
    women = table.woman.to_numpy()
    _check_enough_women(is_case, women, view)

    held_out_once = paper_split(is_case, women, seed)
    folds = _repeated_folds(is_case, women, repeats, seed)
    masks = [held_out_once, *(fold.is_held_out for fold in folds)]
    split_fit, *fold_fits = _cached_fits(cohort, table, preset, seed, masks)

    one_split = np.full((len(table), len(COMPARED_SCHEMES)), np.nan)
    one_split[held_out_once] = split_fit["scores"]
    repeated = np.full((repeats, *one_split.shape), np.nan)
    for fold, fit in zip(folds, fold_fits, strict=True):
        repeated[fold.repeat, fold.is_held_out] = fit["scores"]
    share_of_folds = np.mean([fit["kept"] for fit in fold_fits], axis=0)
    features = pd.DataFrame({"name": FEATURE_NAMES, "share": share_of_folds})
    return SchemeComparison(
        view=view,
        exams=table[[*EXAM_KEY, "label"]].assign(patient_id=women),
        one_split=one_split,
        repeated=repeated,
        folds=_FOLDS,
        selected=features[split_fit["kept"]],
        shortcuts=shortcuts,
    )

"""The optical-density paper's comparison of schemes: on one split, and by repeated cross-validation."""

from dataclasses import dataclass
from functools import partial
from hashlib import sha256
from itertools import product

import numpy as np
import pandas as pd

from mammo_features import FEATURE_NAMES, FeatureSettings
from mammo_features.table import feature_table, usual_spacing_mm
from mammo_io import InputError
from mammo_io.cohort import EXAM_KEY, Cohort
from mammo_io.parallel import Work
from mammo_io.storage import ArrayProducer
from mammo_risk.bilateral.folds import folds_by_woman, paper_split, women_of
from mammo_risk.bilateral.model import check_paired_shortcuts, labels_of, usual_view
from mammo_risk.bilateral.presets import Preset, SchemeName, make_scheme
from mammo_risk.bilateral.schemes import Images

FOLDS, MIN_WOMEN_PER_CLASS = 5, 6
_SIMPLE: tuple[SchemeName, ...] = ("maximum", "minimum", "mean", "one-stage")
_SINGLE: tuple[Images, ...] = ("od", "gv")
SCHEMES: list[tuple[SchemeName, Images]] = [
    *product(_SIMPLE, _SINGLE),
    ("one-stage", "both"),
    ("two-stage", "both"),
]


@dataclass(frozen=True, eq=False)
class Comparison:
    """Scores have a column for each of `SCHEMES`, and none comes from a fit that saw its woman.

    Attributes:
        exams: The identifiers and ``label`` of each row.
        one_split: ``(rows, schemes)``, NaN but for the held-out women.
        repeated: ``(repeats, rows, schemes)``.
        selected: The features kept on the one split, with the ``share`` of all folds that kept them too.
        shortcuts: The facts of acquisition that give the outcome away, and were accepted.
    """

    view: str
    exams: pd.DataFrame
    one_split: np.ndarray
    repeated: np.ndarray
    selected: pd.DataFrame
    shortcuts: tuple[str, ...]


def _fitted(table: pd.DataFrame, preset: Preset, seed: int, held_out: np.ndarray) -> np.ndarray:
    """Return one record: the held-out rows' scores, and which features the last scheme kept."""
    inputs, labels, scores = table[list(FEATURE_NAMES)].to_numpy(), table.label.to_numpy(), []
    for name, images in SCHEMES:
        scheme = make_scheme(name, images, preset, seed)
        scheme.fit(inputs[~held_out], labels[~held_out], table.woman.to_numpy()[~held_out])
        scores.append(scheme.predict_proba(inputs[held_out])[:, 1])
    kept = np.isin(np.arange(inputs.shape[1]), scheme.informative_columns())
    fields = [("scores", float, (held_out.sum(), len(SCHEMES))), ("kept", bool, len(kept))]
    return np.array((np.transpose(scores), kept), fields)


def compare_schemes(
    cohort: Cohort,
    *,
    preset: Preset = "paper",
    view: str | None = None,
    horizon_years: float = 2,
    repeats: int = 10,
    accept_shortcuts: bool = False,
    seed: int = 0,
) -> Comparison:
    """Use every woman whose outcome is known. Each fit is cached, so a stopped run resumes."""
    view, labels = view or usual_view(cohort), labels_of(cohort.exams, horizon_years)
    exams = cohort.exams[EXAM_KEY].assign(label=labels).dropna().astype({"label": int})
    shortcuts = check_paired_shortcuts(cohort, view, accepted=accept_shortcuts)
    settings = FeatureSettings(spacing_mm=usual_spacing_mm(cohort.images))
    table = exams.merge(feature_table(cohort.of_exams(exams), settings, view)[[*EXAM_KEY, *FEATURE_NAMES]])
    is_case = table.label.to_numpy() == 1
    women = cohort.women_of(table.patient_id)
    table = table.assign(woman=women)
    _, cases = women_of(is_case, women)
    if min(cases.sum(), (~cases).sum()) < MIN_WOMEN_PER_CLASS:
        raise InputError(
            f"{cases.sum()} cases and {(~cases).sum()} healthy women have both {view} views, and "
            f"{MIN_WOMEN_PER_CLASS} of each are needed; index more women, or change --horizon"
        )
    jobs = [(0, paper_split(is_case, women, seed))]
    for repeat in range(1, repeats + 1):
        folds = folds_by_woman(is_case, women, FOLDS, (seed + repeat) % 2**32)
        jobs += [(repeat, np.isin(np.arange(len(table)), rows)) for _, rows in folds]
    digest = sha256(pd.util.hash_pandas_object(table).to_numpy().tobytes()).hexdigest()
    scores, kept = np.full((1 + repeats, len(table), len(SCHEMES)), np.nan), []
    producer = ArrayProducer[np.ndarray](
        "schemes",
        1,
        key=lambda held_out: [digest, preset, seed, held_out.tobytes().hex()],
        compute=partial(_fitted, table, preset, seed),
        work=Work("Fitting", local=True),
    )
    fits = cohort.cache.results(producer, [held_out for _, held_out in jobs])
    for (repeat, held_out), fit in zip(jobs, fits, strict=True):
        record = fit.open()
        scores[repeat, held_out] = record["scores"]
        kept.append(record["kept"])
    selected = pd.DataFrame({"name": FEATURE_NAMES, "share": np.mean(kept[1:], axis=0)})[kept[0]]
    rows = table[[*EXAM_KEY, "label"]].assign(patient_id=women)
    return Comparison(view, rows, scores[0], scores[1:], selected, shortcuts)

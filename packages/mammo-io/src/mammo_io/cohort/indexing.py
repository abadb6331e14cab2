"""From a folder or manifest, and outcomes, to a cohort."""

from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from mammo_io.cohort.folder import COHORT_FOLDER, Cohort, CohortInfo, IndexSettings
from mammo_io.cohort.images import exclude, inspect_files
from mammo_io.cohort.outcomes import EXAM_KEY, Outcomes
from mammo_io.cohort.sources import MANIFEST_COLUMNS, candidates
from mammo_io.cohort.splits import assign_splits, fingerprint
from mammo_io.dicom import SIMULATOR
from mammo_io.errors import InputError

DETECTION_YEARS = 0.5  # An exam this close to a diagnosis shows a cancer being found, not predicted.


def _usable(files: pd.DataFrame, source: Path) -> pd.DataFrame:
    usable = files[files.reason == ""]
    if usable.empty:
        commonest = files.reason.value_counts().head(3)
        example = files.path[files.reason == commonest.index[0]].iloc[0]
        reasons = "; ".join(f"{count} × {reason}" for reason, count in commonest.items())
        raise InputError(f"no usable image ({reasons}), starting with {example}", source)
    return usable


def _exclude_by_outcome(files: pd.DataFrame, exams: pd.DataFrame, keep_detected: bool) -> None:
    if "event" in exams:
        exam = files[EXAM_KEY].merge(exams, how="left")
        exclude(files, exam.exam_date.isna(), "no exam date, so its time to diagnosis is unknown")
        exclude(files, exam.years_to_event < 0, "after the diagnosis")
        if not keep_detected:
            detected = (exam.event == 1) & (exam.years_to_event <= DETECTION_YEARS)
            exclude(files, detected, "within six months before the diagnosis")
    if not keep_detected:
        exclude(files, files.groupby(EXAM_KEY).recalled.transform("max") == 1, "recalled")


def _split(
    files: pd.DataFrame, exams: pd.DataFrame, earlier: Mapping[str, str], seed: int, source: Path
) -> dict[str, str]:
    stated = dict(files.loc[files.split != "", ["patient_id", "split"]].to_numpy())
    for woman, split in stated.items():
        if earlier.get(woman, split) != split:
            raise InputError(
                f"it puts {woman!r} in {split}, but the cohort has her in {earlier[woman]}; use a new folder",
                source,
            )
    outcome = exams.get("event", exams.get("label", pd.Series(0, exams.index)))
    strata = outcome.groupby(exams.patient_id).max().map(str)
    return assign_splits(strata.to_dict(), {**earlier, **stated}, seed)


def build_cohort(
    source: Path,
    folder: Path,
    outcomes: Path | None = None,
    settings: IndexSettings | None = None,
    earlier_splits: Mapping[str, str] | None = None,
) -> Cohort:
    """Return the cohort without saving it. ``folder`` is not searched for images, and holds the cache."""
    settings = settings or IndexSettings()
    offered = candidates(source, folder, settings.date_order)
    known = Outcomes(outcomes, settings.date_order) if outcomes else None  # Fails before the slow part.
    files = inspect_files(offered)
    exams = _usable(files, source).groupby(EXAM_KEY, as_index=False).exam_date.min().assign(split="")
    if known:
        exams = known.added_to(exams)
    _exclude_by_outcome(files, exams, settings.keep_detected)
    images = _usable(files, source)
    exams = exams.merge(images[EXAM_KEY].drop_duplicates())
    splits = _split(files, exams, earlier_splits or {}, settings.seed, source)
    exams = exams.assign(split=exams.patient_id.map(splits))
    exams = exams.sort_values(["patient_id", "exam_date", "exam_id"], ignore_index=True)
    info = CohortInfo(
        settings=settings,
        fingerprint=fingerprint(dict(zip(exams.patient_id, exams.split, strict=True))),
        simulated=(images.manufacturer == SIMULATOR).any(),
        sampling="case-control" if "label" in exams else "undeclared",
    )
    images = exams[[*EXAM_KEY, "exam_date", "split"]].merge(images.drop(columns=["exam_date", "split"]))
    return Cohort(
        info,
        images[[*MANIFEST_COLUMNS, "manufacturer"]],
        exams,
        files.loc[files.reason != "", ["path", "reason"]].sort_values("path", ignore_index=True),
        pd.DataFrame(sorted(splits.items()), columns=["patient_id", "split"]),
        folder / "cache",
    )


def index(
    source: Path, out: Path, outcomes: Path | None = None, settings: IndexSettings | None = None
) -> Cohort:
    """Build a cohort and save it in ``out``. A woman who has been in that cohort keeps her split."""
    COHORT_FOLDER.check(out)
    earlier = dict(Cohort.load(out).splits.to_numpy()) if (out / COHORT_FOLDER.marker).exists() else {}
    cohort = build_cohort(source, out, outcomes, settings, earlier)
    cohort.save(out)
    return cohort

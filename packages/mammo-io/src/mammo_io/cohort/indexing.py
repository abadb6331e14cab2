"""From a folder, a manifest or a public data set, and outcomes, to a cohort."""

import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from mammo_io.cohort.ages import with_ages
from mammo_io.cohort.datasets import dataset_source
from mammo_io.cohort.earlier import Earlier
from mammo_io.cohort.false_dates import TRUST, dummy_day
from mammo_io.cohort.folder import COHORT_FOLDER, IMAGE_COLUMNS, Cohort, CohortInfo
from mammo_io.cohort.identity import check_identities
from mammo_io.cohort.outcomes import EXAM_KEY
from mammo_io.cohort.outcomes_table import OutcomesTable
from mammo_io.cohort.overrides import read_overrides, with_states
from mammo_io.cohort.page import write_cohort_page
from mammo_io.cohort.priors import with_priors
from mammo_io.cohort.sampling import check_screening
from mammo_io.cohort.selection import Selection
from mammo_io.cohort.settings import IndexSettings
from mammo_io.cohort.sources import own_source
from mammo_io.cohort.splits import SPLITS, assign_splits, fingerprint
from mammo_io.cohort.twins import settled_together, twins_of
from mammo_io.errors import InputError
from mammo_io.image.dicom import SIMULATOR
from mammo_io.storage.cache import Cache
from mammo_io.storage.outputs import refuse_overwriting

log = logging.getLogger(__name__)


def _check_headers(
    selection: Selection, table: OutcomesTable | None, source: Path, trust_dates: bool
) -> None:
    """Check who is who, and when. A public data set needs no such check, since its own table says."""
    is_followed = table is not None and table.is_dated
    while not trust_dates and (dummy := dummy_day(selection.kept, is_followed)):
        day, evidence = dummy
        cause = f"{evidence}, which must be an anonymiser's date"
        if is_followed:
            raise InputError(f"{cause}; give the true ones as exam_date in a manifest. {TRUST}", source)
        log.warning("%s: %s, so those exams count as undated", source, cause)
        selection.undate(day)
    check_identities(selection.kept, source)


def _exam_table(images: pd.DataFrame) -> tuple[pd.DataFrame, pd.Series]:
    """Return the exams, and the age at each according to its headers."""
    by_exam = images.assign(age=images.age.fillna(images.age_by_birth)).groupby(EXAM_KEY, as_index=False)
    # By its latest date, no image of an exam can pass for one from before a diagnosis.
    exams = by_exam.agg(exam_date=("exam_date", "max"), age=("age", "median"))
    return exams.drop(columns="age").assign(split=""), exams.age


def _stated_splits(files: pd.DataFrame, table: OutcomesTable | None, women: pd.Series) -> dict[str, str]:
    stated = dict(files.loc[files.split != "", ["patient_id", "split"]].to_numpy())
    if not table:
        return stated
    for woman in sorted(table.splits.keys() & set(women)):
        if stated.setdefault(woman, table.splits[woman]) != table.splits[woman]:
            raise InputError(
                f"it puts {woman!r} in {table.splits[woman]}, but the manifest has her in {stated[woman]}; "
                "keep one of the two split columns",
                table.table.path,
            )
    return stated


def _split(
    stated: Mapping[str, str],
    exams: pd.DataFrame,
    digests: pd.DataFrame,
    earlier: Mapping[str, str],
    seed: int,
    source: Path,
) -> dict[str, str]:
    for woman, split in stated.items():
        if woman in earlier and earlier[woman] not in split.split(" or "):
            raise InputError(
                f"it puts {woman!r} in {split}, but the cohort has her in {earlier[woman]}; use a new folder",
                source,
            )
    outcome = exams.get("event", exams.get("label", pd.Series(0, exams.index)))
    twins = twins_of(digests)
    settled = settled_together({**stated, **earlier}, digests, source)
    # Of the identifiers that share a picture, the first stands for all.
    firsts = exams.patient_id.map(lambda woman: twins.get(woman, woman))
    strata = outcome.groupby(firsts).max().map(str)
    splits = assign_splits(strata.to_dict(), settled, seed)
    for woman, first in twins.items():
        if settled.get(woman) not in SPLITS:
            splits[woman] = splits[first]
    return splits


def _image_table(images: pd.DataFrame, exams: pd.DataFrame) -> pd.DataFrame:
    images = exams[[*EXAM_KEY, "exam_date", "split"]].merge(images.drop(columns=["exam_date", "split"]))
    images = with_priors(
        images.sort_values(["patient_id", "exam_date", "exam_id", "laterality", "view"], ignore_index=True)
    )
    prior_exam = images.exam_id[images.prior].set_axis(images.index).where(images.gap_years > 0, "")
    whole_numbers = dict.fromkeys(["inverted", "sideways", "rows", "columns"], int)
    return images.assign(prior_exam_id=prior_exam)[IMAGE_COLUMNS].astype(whole_numbers)


def build_cohort(
    source: str | Path,
    folder: str | Path,
    outcomes: str | Path | None = None,
    settings: IndexSettings | None = None,
    earlier: Earlier | None = None,
    overrides: str | Path | None = None,
) -> Cohort:
    """Return the cohort without saving it. ``folder`` is not searched for images, and holds the cache."""
    source = Path(source)
    folder = Path(folder)
    outcomes = Path(outcomes) if outcomes else None
    overrides = Path(overrides) if overrides else None
    settings = settings or IndexSettings()
    earlier = earlier or Earlier(folder)
    offered = (dataset_source if settings.dataset else own_source)(source, folder, outcomes, settings)
    paths = [file["path"] for file in offered.files]
    corrections = earlier.overrides_with(
        read_overrides(overrides, paths, source) if overrides else None, paths
    )
    cache = Cache(folder / "cache")
    selection = Selection(source, offered.files, corrections, settings, cache)
    selection.keep_screening_views()
    table = offered.outcomes if isinstance(offered.outcomes, OutcomesTable) else None
    if not settings.dataset:
        _check_headers(selection, table, source, settings.trust_dates)
    exams, header_ages = _exam_table(selection.kept)
    known = (
        offered.outcomes.for_exams(exams) if isinstance(offered.outcomes, OutcomesTable) else offered.outcomes
    )
    if known:  # Mistakes in the tables show before the slow part.
        unmatched = known.unmatched(exams)
        exams = known.added_to(exams, header_ages)
    else:
        unmatched = pd.DataFrame(columns=["patient_id", "problem"])
        exams = with_ages(exams, header_ages)
    enriched = offered.enriched or settings.min_followup
    sampling = "case-control" if "label" in exams else "enriched" if enriched else "undeclared"
    if settings.screening and sampling != "undeclared":
        raise InputError(
            f"this cohort is {sampling}, not a screening population; pass --no-screening", source
        )
    if settings.screening and known:
        check_screening(exams, known)
    selection.keep_eligible(exams)
    selection.keep_decodable()
    selection.keep_one_per_view()
    cache.save()
    files, images = selection.files, selection.images()
    exams = exams.merge(images[EXAM_KEY].drop_duplicates())
    stated = _stated_splits(files, table, exams.patient_id)
    stated_in = table.table.path if table and table.splits else source
    digests = files.loc[files.patient_id.isin(exams.patient_id), ["patient_id", "pixel_digest"]].dropna()
    splits = _split(stated, exams, digests, earlier.splits, settings.seed, stated_in)
    exams = exams.assign(split=exams.patient_id.map(splits))
    exams = exams.sort_values(["patient_id", "exam_date", "exam_id"], ignore_index=True)
    info = CohortInfo(
        settings=settings,
        fingerprint=fingerprint(dict(zip(exams.patient_id, exams.split, strict=True))),
        simulated=images.manufacturer.str.startswith(SIMULATOR).any(),
        sampling="screening" if settings.screening else sampling,
        caveat=offered.caveat,
        flow=tuple(selection.flow),
        varying_covariates=known.varying if known else (),
        outcomes_file=str(outcomes.resolve()) if outcomes and not settings.dataset else "",
    )
    return Cohort(
        info,
        images=_image_table(images, exams),
        exams=exams,
        excluded=files.loc[files.reason != "", ["path", "reason"]].sort_values(
            ["path", "reason"], ignore_index=True
        ),
        splits=pd.DataFrame(sorted(splits.items()), columns=["patient_id", "split"]),
        unmatched=unmatched,
        applied_overrides=with_states(corrections, files.dropna(subset="digest")),
        cache=cache,
    )


def index(
    source: str | Path,
    out: str | Path,
    outcomes: str | Path | None = None,
    settings: IndexSettings | None = None,
    overrides: str | Path | None = None,
    **changes: Any,
) -> Cohort:
    """Build a cohort and save it in ``out``.

    If ``out`` holds a cohort already, its women keep their split. Its outcomes, its overrides and the
    settings that are not given hold too.
    """
    source = Path(source)
    out = Path(out)
    outcomes = Path(outcomes) if outcomes else None
    given = (settings or IndexSettings()).replace(**changes)
    refuse_overwriting([source, outcomes], COHORT_FOLDER.files_in(out))
    earlier = Earlier.at(out)
    COHORT_FOLDER.check(out)
    settings = earlier.settings_with(given, same_outcomes=outcomes is None)
    if not (outcomes or settings.dataset):
        outcomes = earlier.outcomes_file()
    cohort = build_cohort(source, out, outcomes, settings, earlier, overrides)
    with COHORT_FOLDER.write(out) as draft:
        cohort.write_tables(draft)
        write_cohort_page(cohort, draft / "cohort.html")
    return cohort

"""From a folder, a manifest or a public data set, and outcomes, to a cohort."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from mammo_io.cohort.ages import with_ages
from mammo_io.cohort.cohort import Cohort
from mammo_io.cohort.datasets import dataset_source
from mammo_io.cohort.earlier import Earlier
from mammo_io.cohort.false_dates import dummy_day, how_to_trust
from mammo_io.cohort.folder import COHORT_FOLDER, IMAGE_COLUMNS, PAGE_NAME
from mammo_io.cohort.identity import check_identities
from mammo_io.cohort.info import CohortInfo
from mammo_io.cohort.outcomes import EXAM_KEY, Outcomes
from mammo_io.cohort.overrides import read_overrides, with_states
from mammo_io.cohort.page import write_cohort_page
from mammo_io.cohort.placing import place_women, stated_splits
from mammo_io.cohort.priors import with_priors
from mammo_io.cohort.sampling import check_screening
from mammo_io.cohort.selection import Selection
from mammo_io.cohort.settings import IndexSettings
from mammo_io.cohort.sources import CACHE_NAME, Source, own_source
from mammo_io.cohort.splits import fingerprint
from mammo_io.errors import InputError, argument
from mammo_io.image.dicom import SIMULATOR
from mammo_io.storage import Cache
from mammo_io.storage.outputs import refuse_overwriting
from mammo_io.tables import Table

_EXAM_ORDER = ["patient_id", "exam_date", "exam_id"]

log = logging.getLogger(__name__)


class _Paths(NamedTuple):
    """The path arguments of `build_cohort`."""

    source: Path
    folder: Path
    outcomes: Path | None
    overrides: Path | None


class _Matched(NamedTuple):
    """The exams that the headers show, matched with the outcomes.

    Attributes:
        exams: Like ``Cohort.exams``, but before any is left out, and with an empty ``split``.
        outcomes: None if there are none.
        unmatched: As in `Cohort`.
    """

    exams: pd.DataFrame
    outcomes: Outcomes | None
    unmatched: pd.DataFrame


def _optional_path(path: str | Path | None) -> Path | None:
    return Path(path) if path else None


def _offered(paths: _Paths, settings: IndexSettings, other_tables: Sequence[Table]) -> Source:
    """List the files and read the tables. ``other_tables`` is as for `build_cohort`."""
    if settings.dataset:
        return dataset_source(paths.source, paths.folder, paths.outcomes, settings)
    return own_source(paths.source, paths.folder, paths.outcomes, settings, other_tables)


def _overrides_in_force(paths: _Paths, offered: Source, earlier: Earlier) -> pd.DataFrame:
    """Return the overrides given now, and the earlier ones that still hold, with `OVERRIDE_COLUMNS`."""
    files = [file["path"] for file in offered.files]
    given = read_overrides(paths.overrides, files, paths.source) if paths.overrides else None
    return earlier.overrides_with(given, files)


def _forget_dummy_days(selection: Selection, offered: Source, source: Path) -> None:
    """Make the exams on an anonymiser's date undated. If the outcomes need their dates, refuse instead.

    This changes ``selection``. The warning or the `InputError` names ``source``.
    """
    is_followed = offered.outcomes_table is not None and offered.outcomes_table.is_dated
    while dummy := dummy_day(selection.kept, is_followed):
        cause = f"{dummy.evidence}, which must be an anonymiser's date"
        if is_followed:
            raise InputError(
                f"{cause}; give the true ones as exam_date in a manifest. {how_to_trust()}", source
            )
        log.warning("%s: %s, so those exams count as undated", source, cause)
        selection.undate(dummy.day)


def _match_outcomes(images: pd.DataFrame, offered: Source) -> _Matched:
    """Group header rows into exams, and add the outcomes, covariates and ages.

    ``images`` is `Selection.kept`. An exam gets its images' latest date, and their median age fills any gap.
    """
    ages = images.age.fillna(images.age_by_birth)
    by_exam = images.assign(age=ages).groupby(EXAM_KEY, as_index=False)
    # By its latest date, no image of an exam can pass for one from before a diagnosis.
    exams = by_exam.agg(exam_date=("exam_date", "max"), age=("age", "median"))
    header_ages = exams.age
    exams = exams.drop(columns="age").assign(split="")

    outcomes = offered.outcomes_table.for_exams(exams) if offered.outcomes_table else offered.outcomes
    if outcomes is None:
        nobody = pd.DataFrame(columns=["patient_id", "problem"])
        return _Matched(with_ages(exams, header_ages), None, nobody)
    unmatched = outcomes.unmatched(exams)
    return _Matched(outcomes.added_to(exams, header_ages), outcomes, unmatched)


def _sampling(matched: _Matched, offered: Source, settings: IndexSettings, source: Path) -> str:
    """Return ``CohortInfo.sampling``. A cohort that is declared a screening population must look like one.

    Otherwise this raises `InputError`.
    """
    if "label" in matched.exams:
        evident = "case-control"
    elif offered.enriched or settings.min_followup:
        evident = "enriched"
    else:
        evident = None
    if not settings.screening:
        return evident or "undeclared"
    if evident:
        raise InputError(
            f"this cohort is {evident}, not a screening population; pass {argument('screening', False)}",
            source,
        )
    if matched.outcomes:
        check_screening(matched.exams, matched.outcomes)
    return "screening"


def _image_table(images: pd.DataFrame, exams: pd.DataFrame) -> pd.DataFrame:
    """Return ``Cohort.images``: the selected files, each with its exam's date and split, and its prior.

    ``images`` is from `Selection.images`. ``exams`` has a row for each exam, with `EXAM_KEY`, ``exam_date``
    and ``split``. The result has `IMAGE_COLUMNS`, in order of woman, date, exam, side and view.
    """
    of_exam = ["exam_date", "split"]
    images = exams[[*EXAM_KEY, *of_exam]].merge(images.drop(columns=of_exam))
    images = images.sort_values([*_EXAM_ORDER, "laterality", "view"], ignore_index=True)
    images = with_priors(images)
    prior_exam_ids = images.exam_id[images.prior].set_axis(images.index)
    images = images.assign(prior_exam_id=prior_exam_ids.where(images.gap_years > 0, ""))
    whole_numbers = dict.fromkeys(["inverted", "sideways", "rows", "columns"], int)
    return images[IMAGE_COLUMNS].astype(whole_numbers)


def _build(
    paths: _Paths, settings: IndexSettings, earlier: Earlier, other_tables: Sequence[Table] = ()
) -> Cohort:
    """Return the cohort, in which the splits and overrides of the ``earlier`` one hold.

    Only its cache is written to ``paths.folder``. ``other_tables`` is as for `build_cohort`.
    """
    offered = _offered(paths, settings, other_tables)
    overrides = _overrides_in_force(paths, offered, earlier)
    cache = Cache(paths.folder / CACHE_NAME)

    # Headers and tables come first, so that mistakes in them show before the slow part.
    selection = Selection(paths.source, offered.files, overrides, settings, cache)
    selection.keep_screening_views()
    if not settings.dataset:  # A public data set's own table says who is who, and when.
        if not settings.trust_dates:
            _forget_dummy_days(selection, offered, paths.source)
        check_identities(selection.kept, paths.source)
    matched = _match_outcomes(selection.kept, offered)
    sampling = _sampling(matched, offered, settings, paths.source)
    selection.keep_eligible(matched.exams)

    selection.keep_decodable()
    selection.keep_one_per_view()
    cache.save()
    images = selection.images()
    exams = matched.exams.merge(images[EXAM_KEY].drop_duplicates())

    stated = stated_splits(selection.files, paths.source, offered.outcomes_table, exams.patient_id)
    splits = place_women(exams, selection.files, stated, earlier.splits, settings.seed)
    exams = exams.assign(split=exams.patient_id.map(splits)).sort_values(_EXAM_ORDER, ignore_index=True)

    info = CohortInfo(
        settings=settings,
        fingerprint=fingerprint(dict(zip(exams.patient_id, exams.split, strict=True))),
        simulated=images.manufacturer.str.startswith(SIMULATOR).any(),
        sampling=sampling,
        caveat=offered.caveat,
        flow=tuple(selection.flow),
        varying_covariates=matched.outcomes.varying if matched.outcomes else (),
        outcomes_file=str(paths.outcomes.resolve()) if paths.outcomes and not settings.dataset else "",
    )
    return Cohort(
        info,
        images=_image_table(images, exams),
        exams=exams,
        excluded=selection.excluded.sort_values(["path", "reason"], ignore_index=True),
        splits=pd.DataFrame(sorted(splits.items()), columns=["patient_id", "split"]),
        unmatched=matched.unmatched,
        applied_overrides=with_states(overrides, selection.decoded),
        cache=cache,
    )


def build_cohort(
    source: str | Path,
    folder: str | Path,
    outcomes: str | Path | None = None,
    settings: IndexSettings | None = None,
    overrides: str | Path | None = None,
    other_tables: Sequence[Table] = (),
) -> Cohort:
    """Return a new cohort as `index` would, but without saving it.

    Args:
        source: A folder of DICOMs, a manifest, or a public data set's folder or table.
        folder: Where to keep the cache. It is not searched for images.
        outcomes: A table of diagnosis and follow-up dates, or of labels.
        settings: By default, those of `IndexSettings`.
        overrides: A table of corrections, as `review` offers one.
        other_tables: Those that the caller has read with ``settings.columns``. A name that only they use is
            then not refused as mistyped.

    Raises:
        InputError: No image is usable, or the tables or the headers contradict each other.
    """
    paths = _Paths(Path(source), Path(folder), _optional_path(outcomes), _optional_path(overrides))
    return _build(paths, settings or IndexSettings(), Earlier(paths.folder), other_tables)


def index(
    source: str | Path,
    out: str | Path,
    outcomes: str | Path | None = None,
    settings: IndexSettings | None = None,
    overrides: str | Path | None = None,
    **changes: Any,
) -> Cohort:
    """Build a cohort, save it and return it.

    If ``out`` holds a cohort already, its women keep their split. Its outcomes, its overrides and the
    settings that are not given hold too, except ``dataset``. Those that say how to read a table hold only
    while the outcomes are the same.

    Args:
        source: A folder of DICOMs, a manifest, or a public data set's folder or table.
        out: The cohort's folder.
        outcomes: A table of diagnosis and follow-up dates, or of labels. For a public data set, its own
            table, if that is not under ``source``.
        settings: How to index. A setting counts as given only if it was passed to `IndexSettings`, and not
            left to its default.
        overrides: A table of corrections, as `review` offers one.
        **changes: Any setting of `IndexSettings` by name, such as ``screening=True``. These outrank
            ``settings``.

    Raises:
        InputError: No image is usable, or the tables or the headers contradict each other.
    """
    source = Path(source)
    out = Path(out)
    outcomes = _optional_path(outcomes)
    given = (settings or IndexSettings()).replace(**changes)

    refuse_overwriting([source, outcomes], COHORT_FOLDER.files_in(out))
    earlier = Earlier.at(out)
    COHORT_FOLDER.check(out)
    settings = earlier.settings_with(given, same_outcomes=outcomes is None)
    if outcomes is None and not settings.dataset:
        outcomes = earlier.outcomes_file()
    cohort = _build(_Paths(source, out, outcomes, _optional_path(overrides)), settings, earlier)
    with COHORT_FOLDER.write(out) as draft:
        cohort.write_tables(draft)
        write_cohort_page(cohort, draft / PAGE_NAME)
    return cohort

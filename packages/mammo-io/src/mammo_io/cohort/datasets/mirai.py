"""Mirai's input table: a manifest with outcomes in whole years."""

from dataclasses import replace

from mammo_io.cohort.datasets.release import Release
from mammo_io.cohort.outcomes import EXAM_KEY, Outcomes
from mammo_io.cohort.sources import Source, manifest_frame, stated_files
from mammo_io.tables import Table

_REQUIRED = [*EXAM_KEY, "laterality", "view", "file_path", "years_to_cancer", "years_to_last_followup"]
_OPTIONAL = ["split_group", "exam_date", "spacing_mm", "bits"]
_MANIFEST_NAMES = {"file_path": "path", "split_group": "split"}
_NO_CANCER = 100  # As years_to_cancer.


def _outcomes(table: Table) -> Outcomes:
    """Return ``years_to_event`` and ``event`` for each exam, whose rows must agree."""
    years_to_cancer = table.numbers("years_to_cancer")
    years_followed = table.numbers("years_to_last_followup")
    table.refuse(years_to_cancer % 1 > 0, "years_to_cancer", "is not a whole number")
    table.refuse(years_followed < 0, "years_to_last_followup", "is negative")
    has_cancer = years_to_cancer < _NO_CANCER
    # n whole years means during year n + 1, whose middle stands for it.
    years = (years_to_cancer + 0.5).where(has_cancer, years_followed.where(years_to_cancer.notna()))
    event = has_cancer.astype(float).where(years.notna())
    known = table.cells[EXAM_KEY].assign(years_to_event=years, event=event).drop_duplicates()
    table.refuse(known.duplicated(EXAM_KEY), "exam_id", "has other years in an earlier row")
    return Outcomes(table.path, known, covariates=known[EXAM_KEY])


def load(release: Release) -> Source:
    """Return the images that the table lists, and each exam's time to diagnosis."""
    path = release.find_table(".*", "Mirai's table", _REQUIRED)
    table = release.read(path, _REQUIRED, _OPTIONAL)
    table.filled("exam_id")  # Refuses an empty cell, which a manifest may have.
    manifest = replace(table, cells=table.cells.rename(columns=_MANIFEST_NAMES))
    return Source(
        stated_files(manifest_frame(manifest, release.settings)),
        _outcomes(table),
        caveat="Mirai's table gives whole years, so each diagnosis is placed in the middle of its year.",
    )

"""Mirai's input table: a manifest with outcomes in whole years."""

from dataclasses import replace

from mammo_io.cohort.datasets.release import Release
from mammo_io.cohort.outcomes import EXAM_KEY, Outcomes
from mammo_io.cohort.sources import Source, manifest_frame, stated_rows

_REQUIRED = [*EXAM_KEY, "laterality", "view", "file_path", "years_to_cancer", "years_to_last_followup"]
_NO_CANCER = 100


def load(release: Release) -> Source:
    path = release.find(".*", "Mirai's table", _REQUIRED)
    table = release.read(path, _REQUIRED, ["split_group", "exam_date", "spacing_mm", "bits"])
    table.filled("exam_id")
    manifest = replace(table, cells=table.cells.rename(columns={"file_path": "path", "split_group": "split"}))
    stated = manifest_frame(manifest, release.settings)
    years, followed = table.numbers("years_to_cancer"), table.numbers("years_to_last_followup")
    table.refuse(years % 1 > 0, "years_to_cancer", "is not a whole number")
    table.refuse(followed < 0, "years_to_last_followup", "is negative")
    # n whole years means during year n + 1, whose middle stands for it.
    times = (years + 0.5).where(years < _NO_CANCER, followed.where(years.notna()))
    known = table.cells[EXAM_KEY].assign(
        years_to_event=times, event=(years < _NO_CANCER).astype(float).where(times.notna())
    )
    known = known.drop_duplicates()
    table.refuse(known.duplicated(EXAM_KEY), "exam_id", "has other years in an earlier row")
    return Source(
        stated_rows(stated),
        Outcomes(path, known, known[EXAM_KEY]),
        caveat="Mirai's table gives whole years, so each diagnosis is placed in the middle of its year.",
    )

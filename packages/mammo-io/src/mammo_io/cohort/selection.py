"""Which files enter a cohort: one readable screening image for each eligible exam, side and view."""

import logging
from pathlib import Path
from typing import Any

import pandas as pd

from mammo_io.cohort.folder import Step, reason_counts
from mammo_io.cohort.identity import without_dummy_births
from mammo_io.cohort.inspection import header_table, pixel_table
from mammo_io.cohort.outcomes import DAYS_PER_YEAR, EXAM_KEY, LONGEST_EXAM
from mammo_io.cohort.overrides import overridden
from mammo_io.cohort.settings import IndexSettings
from mammo_io.errors import InputError
from mammo_io.image.dicom import BIOPSY
from mammo_io.image.doubts import DOUBTFUL
from mammo_io.storage.cache import Cache

MAX_IMAGES_OF_A_WOMAN = 1000
SCREENING_VIEWS = ("CC", "MLO")
MOST_RETAKES = 3  # More images of one view in one series may be slices,
FEWEST_SLICES = 10  # and this many are.
DETECTION_YEARS = 0.5  # An exam this close to a diagnosis shows a cancer being found, not predicted.

_KINDS = {
    "conventional": "conventional image, where another kind was asked for",
    "synthetic": "synthetic 2D image",
    "raw": "raw image, for processing",
}
_PLACE = [*EXAM_KEY, "laterality", "view"]
# Of several images of one exam, side and view, the first in this order is used. True is ascending.
_PREFERENCE = {
    "oddities": True,
    "secondary": True,
    "lossy": True,
    "original": False,
    "acquired": False,
    "instance_uid": True,
    "path": True,
}
_SHARED_PIXELS = "another image has the same pixels"

log = logging.getLogger(__name__)


def _dated(files: pd.DataFrame) -> pd.DataFrame:
    """Part a study by date if it spans several visits, as when an anonymiser gave them all one UID."""
    files = files.assign(exam_date=pd.to_datetime(files.exam_date))
    dates = files.groupby(EXAM_KEY).exam_date
    parted = (files.exam_id == files.study_uid) & (
        dates.transform("max") - dates.transform("min") > LONGEST_EXAM
    )
    return files.assign(
        exam_id=files.exam_id.mask(parted, files.exam_date.dt.strftime("%Y-%m-%d").fillna(files.exam_id))
    )


class Selection:
    """A row for every file, with the ``reason`` why it is left out, and the count after each step."""

    def __init__(
        self,
        source: Path,
        stated: list[dict[str, Any]],
        overrides: pd.DataFrame,
        settings: IndexSettings,
        cache: Cache,
    ) -> None:
        if not stated:
            raise InputError("the folder holds no files", source)
        self._source, self._settings, self._cache = source, settings, cache
        files = without_dummy_births(header_table(cache, stated))
        self.files = files = overridden(_dated(files), overrides).assign(reason="")
        self.flow = [Step(name="Files found", files=len(files))]
        self._counted = pd.Series(False, files.index)
        if "ruled_out" in files:
            self._exclude(files.ruled_out.notna(), files.ruled_out)
            self._step("Usable by the data set's account")
        self._exclude(files.damage != "", files.damage)
        self._step("With a readable header")

    @property
    def kept(self) -> pd.DataFrame:
        return self.files[self.files.reason == ""]

    def _exclude(self, unwanted: pd.Series, reason: str | pd.Series) -> None:
        """Give ``reason`` to the unwanted files that have none yet."""
        files = self.files
        files["reason"] = files.reason.mask(
            unwanted.reindex(files.index, fill_value=False) & (files.reason == ""), reason
        )

    def _step(self, name: str) -> None:
        kept, left_out = self.kept, self.files.reason != ""
        if kept.empty:
            commonest = self.files.reason.value_counts().head(3)
            example = self.files.path[self.files.reason == commonest.index[0]].min()
            reasons = "; ".join(f"{count} × {reason}" for reason, count in commonest.items())
            raise InputError(f"no usable image ({reasons}), starting with {example}", self._source)
        causes = reason_counts(self.files.reason[left_out & ~self._counted])
        women = kept.patient_id[kept.patient_id != ""].nunique()
        self.flow.append(Step(name=name, files=len(kept), women=women, left_out=causes))
        self._counted = left_out

    def _exclude_men(self) -> None:
        """An anonymiser may call everyone male. An identifier with both sexes is for `check_identities`."""
        files = self.files
        women = files.patient_id[files.sex == "F"]
        if len(women):
            is_man = (files.sex == "M") & ~files.patient_id.isin(women)
            self._exclude(is_man & ~files.insisted, "a man, by PatientSex")

    def _exclude_slices(self) -> None:
        """Slices of tomosynthesis whose tags do not say so still come many to a series."""
        kept = self.kept
        alike = kept[kept.series_uid != ""].groupby([*_PLACE, "series_uid", "oddities", "original"])
        in_series = alike.instance_uid.transform("nunique").reindex(self.files.index, fill_value=1)
        self.files["oddities"] += 2 * (in_series > MOST_RETAKES)
        self._exclude(
            (in_series >= FEWEST_SLICES) & ~self.files.insisted,
            "one of many images of this view in its series, as slices of tomosynthesis are",
        )

    def undate(self, day: pd.Timestamp) -> None:
        """Forget a date that is not the true one, and the ages that were reckoned from it."""
        on_that_day = self.files.exam_date == day
        self.files.loc[on_that_day, "exam_date"] = pd.NaT
        self.files.loc[on_that_day, "age_by_birth"] = None

    def keep_screening_views(self) -> None:
        files = self.files
        self._exclude(files.dropped, "dropped by an override")
        self._exclude(files.unsuitable != "", files.unsuitable)
        self._exclude(files.kind != self._settings.kind, files.kind.map(_KINDS))
        for column in ("patient_id", "laterality", "view"):
            unknown = files[column].fillna("") == ""
            self._exclude(unknown, f"its {column} is missing or contradictory; state it in a manifest")
        other_view = files.view.map("the view is {}, not CC or MLO".format)
        self._exclude(~files.view.isin(SCREENING_VIEWS), other_view)
        self._exclude_men()
        self._exclude_slices()
        self._step("Standard screening views")
        counts = self.kept.drop_duplicates(_PLACE).patient_id.value_counts()
        if counts.max() > MAX_IMAGES_OF_A_WOMAN:
            raise InputError(
                f"{counts.idxmax()!r} has {counts.max():,} images, and one woman may have "
                f"{MAX_IMAGES_OF_A_WOMAN:,}; if women share this identifier, state their own in a manifest",
                self._source,
            )

    def keep_eligible(self, exams: pd.DataFrame) -> None:
        """``exams`` has the outcome of each exam that is still in."""
        settings = self._settings
        if "event" in exams:
            exam = self.files[EXAM_KEY].merge(exams[[*EXAM_KEY, "years_to_event", "event"]], how="left")
            years, diagnosed = exam.years_to_event, exam.event == 1
            self._exclude(
                years.isna() & exam.event.notna(), "no exam date, so its time to diagnosis is unknown"
            )
            self._exclude(years < 0, "after the diagnosis")
            if not settings.keep_detected:
                self._exclude(
                    diagnosed & (years <= DETECTION_YEARS), "within six months before the diagnosis"
                )
            if settings.min_followup:
                # Five calendar years can be a day short of five times 365.25 days.
                followed = years.groupby(exam.patient_id).transform("max") + 1 / DAYS_PER_YEAR
                self._exclude(
                    ~diagnosed & ~(followed >= settings.min_followup),
                    f"no diagnosis, and under {settings.min_followup:g} years of follow-up",
                )
        elif settings.min_followup:
            raise InputError("--min-followup needs outcomes with dates", self._source)
        if not settings.keep_detected:
            self._exclude(self.files.groupby(EXAM_KEY).recalled.transform("max") == 1, "recalled")
            if "recalled" in exams:
                stated = self.files[EXAM_KEY].merge(exams[[*EXAM_KEY, "recalled"]], how="left")
                self._exclude(stated.recalled == "1", "recalled")
        self._step("Of eligible exams")

    def keep_decodable(self) -> None:
        findings = pixel_table(self._cache, self.kept)
        self._exclude(findings.reason.notna(), findings.reason)
        stated = self.files.drop(columns=["chest_wall", "inverted", "sideways"])
        self.files = stated.join(findings.drop(columns="reason"))
        self._step("Undamaged, with a breast")

    def ranked(self) -> pd.DataFrame:
        """Return the files that are in by exam, side and view, with the preferred one of each first."""
        return self.kept.sort_values(
            [*_PLACE, *_PREFERENCE], ascending=[True] * len(_PLACE) + list(_PREFERENCE.values())
        )

    def keep_one_per_view(self) -> None:
        ranked = self.ranked()
        copy = ranked.duplicated(["instance_uid", "digest"]) & (ranked.instance_uid != "")
        self._exclude(copy, "a copy of another file")
        self._exclude(ranked[~copy].duplicated(_PLACE), "another image of this exam, side and view is used")
        self._step("One per exam, side and view")

    def images(self) -> pd.DataFrame:
        """Return the files that are in, with their ``doubt`` and its causes in ``doubts``."""
        kept = self.kept
        places = self.files.dropna(subset="digest").drop_duplicates(["digest", *_PLACE])
        repeated = kept.digest.isin(places.digest[places.duplicated("digest")])
        if repeated.any():
            log.warning("%d images have the same pixels as another; see `mammo review`", repeated.sum())
        has_biopsy = (self.files.unsuitable == BIOPSY).groupby([self.files[key] for key in EXAM_KEY])
        signs = {
            _SHARED_PIXELS: 1.0 * repeated,
            "the breast has an implant": 0.6 * kept.implant.astype(float),
            "its exam also has a biopsy or contrast image": 0.6 * has_biopsy.transform("any")[kept.index],
            "its tags say that it lies on its side": 0.6 * (kept.tagged_sideways & (kept.sideways == 0)),
        }
        doubts = [
            found | dict.fromkeys(remarks, 0.6) | dict(zip(signs, values, strict=True))
            for found, remarks, *values in zip(kept.doubts, kept.remarks, *signs.values(), strict=True)
        ]
        return kept.assign(
            doubt=[max(row.values()) for row in doubts],
            doubts=[
                "; ".join(cause for cause in sorted(row, key=row.get, reverse=True) if row[cause] >= DOUBTFUL)
                for row in doubts
            ],
        )

"""Which files enter a cohort: one readable screening image for each eligible exam, side and view.

Header rows are as `header_table` describes them. ``exams`` has a row for each exam, with `EXAM_KEY` and any
outcomes and covariates, as in ``Cohort.exams``. A step that leaves no file raises `InputError`.
"""

import logging
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from mammo_io.cohort.identity import without_dummy_births
from mammo_io.cohort.info import Step
from mammo_io.cohort.inspection import header_table, pixel_table
from mammo_io.cohort.outcomes import DAYS_PER_YEAR, EXAM_KEY, LONGEST_EXAM
from mammo_io.cohort.overrides import overridden
from mammo_io.cohort.reasons import reason_counts
from mammo_io.cohort.settings import IndexSettings
from mammo_io.cohort.sources import StatedFile
from mammo_io.errors import InputError, argument
from mammo_io.image.dicom import BIOPSY
from mammo_io.image.doubts import DOUBTFUL
from mammo_io.storage import Cache

MAX_IMAGES_OF_A_WOMAN = 1000
SCREENING_VIEWS = ("CC", "MLO")
MOST_RETAKES = 3  # More images of one view in one series may be slices,
FEWEST_SLICES = 10  # and this many are.
DETECTION_YEARS = 0.5  # An exam this close to a diagnosis shows a cancer being found, not predicted.
DOUBT_SEPARATOR = "; "  # Between the causes in the column ``doubts`` of images.csv.

_ODDITIES_OF_A_POSSIBLE_SLICE = 2
_SHARED_PIXELS_DOUBT = 1.0
_HEADER_DOUBT = 0.6
_REASONS_IN_ERROR = 3
_OTHER_KIND_REASONS = {
    "conventional": "conventional image, where another kind was asked for",
    "synthetic": "synthetic 2D image",
    "raw": "raw image, for processing",
}
_PLACE = [*EXAM_KEY, "laterality", "view"]  # A cohort has one image for each of these.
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

log = logging.getLogger(__name__)


def _with_visits_parted(files: pd.DataFrame) -> pd.DataFrame:
    """Parse the header rows' dates, and part a study by date if it spans several visits.

    An anonymiser may have given all of a woman's visits one UID. In the copy that is returned, the dated rows
    of a study that lasts over `LONGEST_EXAM` have their date as ``exam_id``.
    """
    files = files.assign(exam_date=pd.to_datetime(files.exam_date))
    dates = files.groupby(EXAM_KEY).exam_date
    duration = dates.transform("max") - dates.transform("min")
    is_several_visits = (files.exam_id == files.study_uid) & (duration > LONGEST_EXAM)
    named_by_date = files.exam_date.dt.strftime("%Y-%m-%d").fillna(files.exam_id)
    return files.assign(exam_id=files.exam_id.mask(is_several_visits, named_by_date))


def _worth_a_look(doubts: Mapping[str, float]) -> str:
    """Take each cause's doubt, from 0 to 1. Join the causes that reach `DOUBTFUL`, gravest first.

    With none, the text is empty.
    """
    gravest_first = sorted(doubts, key=lambda cause: doubts[cause], reverse=True)
    return DOUBT_SEPARATOR.join(cause for cause in gravest_first if doubts[cause] >= DOUBTFUL)


class Selection:
    """The files of a source, as one step after another leaves some out. Call the ``keep_`` methods in order.

    Args:
        source: What errors name.
        stated: The files, whose headers are read at once.
        overrides: A reviewer's corrections, with `OVERRIDE_COLUMNS`.
        settings: Say which images and exams are wanted.
        cache: Keeps what is found in each file.

    Attributes:
        files: A header row for every file, with the ``reason`` why it is left out, or empty text.
        flow: The counts after each step so far.
    """

    def __init__(
        self,
        source: Path,
        stated: list[StatedFile],
        overrides: pd.DataFrame,
        settings: IndexSettings,
        cache: Cache,
    ) -> None:
        if not stated:
            raise InputError("the folder holds no files", source)
        self._source = source
        self._settings = settings
        self._cache = cache
        files = header_table(cache, stated)
        files = without_dummy_births(files)
        files = _with_visits_parted(files)
        files = overridden(files, overrides).assign(reason="")
        self.files = files
        self.flow = [Step(name="Files found", files=len(files))]
        self._is_counted = pd.Series(False, files.index)  # As left out, by an earlier step.
        if "ruled_out" in files:
            self._exclude(files.ruled_out.notna(), files.ruled_out)
            self._finish_step("Usable by the data set's account")
        self._exclude(files.damage != "", files.damage)
        self._finish_step("With a readable header")

    @property
    def kept(self) -> pd.DataFrame:
        """The files that are still in."""
        return self.files[self.files.reason == ""]

    @property
    def excluded(self) -> pd.DataFrame:
        """``path`` and ``reason`` for the files that are left out."""
        return self.files.loc[self.files.reason != "", ["path", "reason"]]

    @property
    def decoded(self) -> pd.DataFrame:
        """The files that passed `keep_decodable`, even if they were left out later."""
        return self.files.dropna(subset="digest")

    def _exclude(self, unwanted: pd.Series, reason: str | pd.Series) -> None:
        """Give ``reason`` to the unwanted files that have none yet. ``unwanted`` need not cover all files.

        ``unwanted`` is booleans under the labels of ``files``. ``reason`` is one text, or one under each
        label.
        """
        files = self.files
        is_unwanted = unwanted.reindex(files.index, fill_value=False)
        files["reason"] = files.reason.mask(is_unwanted & (files.reason == ""), reason)

    def _nothing_left(self) -> InputError:
        """Return the error for when every file is left out, which gives the commonest reasons."""
        commonest = self.files.reason.value_counts().head(_REASONS_IN_ERROR)
        example = self.files.path[self.files.reason == commonest.index[0]].min()
        reasons = "; ".join(f"{count} × {reason}" for reason, count in commonest.items())
        return InputError(f"no usable image ({reasons}), starting with {example}", self._source)

    def _finish_step(self, name: str) -> None:
        """Add to ``flow`` what was left out since the last step. Raise if no file is left."""
        kept = self.kept
        if kept.empty:
            raise self._nothing_left()
        is_left_out = self.files.reason != ""
        causes = reason_counts(self.files.reason[is_left_out & ~self._is_counted])
        women = kept.patient_id[kept.patient_id != ""].nunique()
        self.flow.append(Step(name=name, files=len(kept), women=women, left_out=causes))
        self._is_counted = is_left_out

    def _exclude_men(self) -> None:
        """Leave out the files whose sex is M, unless an override keeps them.

        If no file says F, all stay, since an anonymiser may call everyone male. An identifier with both sexes
        is left for `check_identities`.
        """
        files = self.files
        women = files.patient_id[files.sex == "F"]
        if len(women):
            is_man = (files.sex == "M") & ~files.patient_id.isin(women)
            self._exclude(is_man & ~files.insisted, "a man, by PatientSex")

    def _exclude_slices(self) -> None:
        """Leave out a view with `FEWEST_SLICES` or more images in one series, unless an override keeps them.

        Slices of tomosynthesis whose tags do not say so still come many to a series. More than `MOST_RETAKES`
        such images gain ``oddities``, so that another image is preferred.
        """
        kept = self.kept
        alike = kept[kept.series_uid != ""].groupby([*_PLACE, "series_uid", "oddities", "original"])
        in_series = alike.instance_uid.transform("nunique").reindex(self.files.index, fill_value=1)
        self.files.loc[in_series > MOST_RETAKES, "oddities"] += _ODDITIES_OF_A_POSSIBLE_SLICE
        self._exclude(
            (in_series >= FEWEST_SLICES) & ~self.files.insisted,
            "one of many images of this view in its series, as slices of tomosynthesis are",
        )

    def _check_images_per_woman(self) -> None:
        """Refuse a woman with over `MAX_IMAGES_OF_A_WOMAN` images. Repeats of an exam's view count once."""
        counts = self.kept.drop_duplicates(_PLACE).patient_id.value_counts()
        if counts.max() > MAX_IMAGES_OF_A_WOMAN:
            raise InputError(
                f"{counts.idxmax()!r} has {counts.max():,} images, and one woman may have "
                f"{MAX_IMAGES_OF_A_WOMAN:,}; if women share this identifier, state their own in a manifest",
                self._source,
            )

    def keep_screening_views(self) -> None:
        """Keep the CC and MLO images of women that are of the wanted kind, going by their headers."""
        files = self.files
        self._exclude(files.dropped, "dropped by an override")
        self._exclude(files.unsuitable != "", files.unsuitable)
        self._exclude(files.kind != self._settings.kind, files.kind.map(_OTHER_KIND_REASONS))
        for column in ("patient_id", "laterality", "view"):
            is_unknown = files[column].fillna("") == ""
            self._exclude(is_unknown, f"its {column} is missing or contradictory; state it in a manifest")
        other_view_reasons = files.view.map("the view is {}, not CC or MLO".format)
        self._exclude(~files.view.isin(SCREENING_VIEWS), other_view_reasons)
        self._exclude_men()
        self._exclude_slices()
        self._finish_step("Standard screening views")
        self._check_images_per_woman()

    def undate(self, day: pd.Timestamp) -> None:
        """Forget a date that is not the true one, and the ages that were reckoned from it."""
        on_that_day = self.files.exam_date == day
        self.files.loc[on_that_day, "exam_date"] = pd.NaT
        self.files.loc[on_that_day, "age_by_birth"] = None

    def _for_each_file(self, exams: pd.DataFrame, columns: list[str]) -> pd.DataFrame:
        """Return these columns of each file's exam, NaN if it is not among ``exams``.

        The result has the order of ``files``, and is numbered from 0 as they are.
        """
        return self.files[EXAM_KEY].merge(exams[[*EXAM_KEY, *columns]], how="left")

    def _exclude_by_time(self, exams: pd.DataFrame) -> None:
        """Leave out exams that are undated, too near or after a diagnosis, or followed too briefly.

        ``exams`` needs ``years_to_event`` and ``event``.
        """
        exam = self._for_each_file(exams, ["years_to_event", "event"])
        years = exam.years_to_event
        is_diagnosed = exam.event == 1
        self._exclude(years.isna() & exam.event.notna(), "no exam date, so its time to diagnosis is unknown")
        self._exclude(years < 0, "after the diagnosis")
        if not self._settings.keep_detected:
            self._exclude(is_diagnosed & (years <= DETECTION_YEARS), "within six months before the diagnosis")
        least_years = self._settings.min_followup
        if least_years:
            # Five calendar years can be a day short of five times 365.25 days.
            followed_years = years.groupby(exam.patient_id).transform("max") + 1 / DAYS_PER_YEAR
            is_followed = followed_years >= least_years
            self._exclude(
                ~is_diagnosed & ~is_followed, f"no diagnosis, and under {least_years:g} years of follow-up"
            )

    def _exclude_recalled(self, exams: pd.DataFrame) -> None:
        """Leave out a whole exam if the manifest says so of any image, or the outcomes say so."""
        self._exclude(self.files.groupby(EXAM_KEY).recalled.transform("max") == 1, "recalled")
        if "recalled" in exams:
            self._exclude(self._for_each_file(exams, ["recalled"]).recalled == "1", "recalled")

    def keep_eligible(self, exams: pd.DataFrame) -> None:
        """Keep the exams from which a cancer can be predicted. ``exams`` has their outcomes."""
        if "event" in exams:
            self._exclude_by_time(exams)
        elif self._settings.min_followup:
            raise InputError(f"{argument('min_followup')} needs outcomes with dates", self._source)
        if not self._settings.keep_detected:
            self._exclude_recalled(exams)
        self._finish_step("Of eligible exams")

    def keep_decodable(self) -> None:
        """Keep the files that decode and show a breast, and add the columns of `pixel_table`."""
        findings = pixel_table(self._cache, self.kept)
        self._exclude(findings.reason.notna(), findings.reason)
        headers = self.files.drop(columns=["chest_wall", "inverted", "sideways"])
        self.files = headers.join(findings.drop(columns="reason"))
        self._finish_step("Undamaged, with a breast")

    def ranked(self) -> pd.DataFrame:
        """Return the files that are in by exam, side and view, with the preferred one of each first."""
        is_ascending = dict.fromkeys(_PLACE, True) | _PREFERENCE
        return self.kept.sort_values(list(is_ascending), ascending=list(is_ascending.values()))

    def keep_one_per_view(self) -> None:
        """Keep the preferred image of each exam, side and view."""
        ranked = self.ranked()
        is_copy = ranked.duplicated(["instance_uid", "digest"]) & (ranked.instance_uid != "")
        self._exclude(is_copy, "a copy of another file")
        is_repeat = ranked[~is_copy].duplicated(_PLACE)
        self._exclude(is_repeat, "another image of this exam, side and view is used")
        self._finish_step("One per exam, side and view")

    def _shares_pixels(self, kept: pd.DataFrame) -> pd.Series:
        """Return whether each file's picture is also filed under another exam, side or view.

        ``kept`` is that property after `keep_decodable`, and the result has its index. If any is, this warns.
        """
        places = self.decoded.drop_duplicates(["digest", *_PLACE])
        is_shared = kept.digest.isin(places.digest[places.duplicated("digest")])
        if is_shared.any():
            log.warning("%d images have the same pixels as another; see `mammo review`", is_shared.sum())
        return is_shared

    def _doubts_from_context(self, kept: pd.DataFrame) -> pd.DataFrame:
        """Return each file's doubt for each cause that lies in its header or in other files, else 0.

        ``kept`` is that property after `keep_decodable`. The result has its order, numbered from 0, and a
        column for each cause, with doubts from 0 to 1.
        """
        exam_of_file = [self.files[column] for column in EXAM_KEY]
        exam_has_biopsy = (self.files.unsuitable == BIOPSY).groupby(exam_of_file).transform("any")
        header_signs = {
            "the breast has an implant": kept.implant.astype(bool),
            "its exam also has a biopsy or contrast image": exam_has_biopsy[kept.index],
            "its tags say that it lies on its side": kept.tagged_sideways & (kept.sideways == 0),
        }
        doubts = {
            "another image has the same pixels": np.where(self._shares_pixels(kept), _SHARED_PIXELS_DOUBT, 0)
        }
        for cause, applies in header_signs.items():
            doubts[cause] = np.where(applies, _HEADER_DOUBT, 0)
        return pd.DataFrame(doubts)

    def images(self) -> pd.DataFrame:
        """Return the files that are in, with their ``doubt`` from 0 to 1, and its causes in ``doubts``.

        Call it after `keep_decodable`. ``doubts`` is text from `_worth_a_look`.
        """
        kept = self.kept
        contexts = self._doubts_from_context(kept).to_dict("records")
        doubts = [
            from_pixels | dict.fromkeys(remarks, _HEADER_DOUBT) | from_context
            for from_pixels, remarks, from_context in zip(kept.doubts, kept.remarks, contexts, strict=True)
        ]
        return kept.assign(
            doubt=[max(by_cause.values()) for by_cause in doubts],
            doubts=[_worth_a_look(by_cause) for by_cause in doubts],
        )

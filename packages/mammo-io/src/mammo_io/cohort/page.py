"""`cohort.html`: how the cohort came about and whom it holds. It names no woman and no file.

``exams`` is rows of ``Cohort.exams``.
"""

from collections import Counter
from pathlib import Path

import pandas as pd

from mammo_io.cohort.acquisition import HIGH_AUC, measure_shortcuts
from mammo_io.cohort.cohort import Cohort
from mammo_io.cohort.info import CohortInfo, Step
from mammo_io.cohort.outcomes import EXAM_KEY, OUTCOME_COLUMNS, event_or_label
from mammo_io.cohort.selection import DOUBT_SEPARATOR
from mammo_io.cohort.splits import SPLITS
from mammo_io.pages import Section, Stage, write_page

MOST_LEVELS = 8  # A covariate with more, or few that women share, may be a name or a record number.
_LARGEST_MEASURE = 1000  # So may a covariate with larger numbers.

_SAMPLING_NOTICES = {
    "screening": "This cohort was declared a screening population, not chosen by outcome.",
    "case-control": "This is a case-control set, so its share of cases is not a risk.",
    "enriched": "This cohort is enriched: cases are commoner in it than in the women it was drawn from.",
}
# For the columns of `Cohort.summary`.
_COUNT_TITLES = {"women": "Women", "cases": "Women with cancer", "exams": "Exams", "images": "Images"}

# Part of one column of the table by split: the text of each cell, under the title of its row.
_Cells = dict[str, str]


def _counted(number: int, singular: str, plural: str) -> str:
    noun = singular if number == 1 else plural
    return f"{number:,} {noun}"


def _stage(step: Step) -> Stage:
    """Return a step of the selection as a box of the flow chart."""
    remaining = _counted(step.files, "file", "files")
    if step.women:
        remaining += f" of {_counted(step.women, 'woman', 'women')}"
    lost = [f"{count:,} × {reason}" for reason, count in step.left_out.items()]
    return Stage(step.name, remaining, lost)


def _selection_section(info: CohortInfo) -> Section:
    notices = []
    if info.simulated:
        notices.append("The images are simulated.")
    if info.sampling in _SAMPLING_NOTICES:
        notices.append(_SAMPLING_NOTICES[info.sampling])
    if info.caveat:
        notices.append(info.caveat)
    return Section(
        "Selection",
        notice=" ".join(notices),
        paragraphs=["Each file is counted once, under its first reason. excluded.csv names the files."],
        flow=[_stage(step) for step in info.flow],
    )


def _shortcuts_section(cohort: Cohort) -> Section | None:
    """Return how well each fact of acquisition predicts the outcome, if that can be measured.

    The test women are left out.
    """
    shortcuts = measure_shortcuts(cohort.of_exams(cohort.exams[cohort.exams.split != "test"]))
    if not shortcuts:
        return None
    table = pd.DataFrame(
        {
            "Fact": [shortcut.fact.capitalize() for shortcut in shortcuts],
            "AUC": [f"{shortcut.auc:.2f}" for shortcut in shortcuts],
            "Verdict": ["high" if shortcut.is_high else "" for shortcut in shortcuts],
        }
    )
    high = [shortcut.fact for shortcut in shortcuts if shortcut.is_high]
    notice = ""
    if high:
        notice = (
            f"Cases differ from the other women in how they were imaged: {', '.join(high)}. A model can "
            "learn that instead of risk, so training stops unless you pass --accept-shortcuts."
        )
    explanation = (
        "How well each fact alone predicts the outcome, cross-validated among the training and validation "
        f"women. An AUC of 0.5 is chance. It counts as high above {HIGH_AUC}, if chance cannot explain it. "
        "Facts that are the same for all exams are not listed."
    )
    return Section("Shortcuts", notice=notice, paragraphs=[explanation], table=table)


def _quartiles(values: pd.Series) -> str:
    """Return the median, with the quartiles in brackets. NaN is left out, and no values give a dash."""
    low, median, high = values.quantile([0.25, 0.5, 0.75])
    return "–" if pd.isna(median) else f"{median:.3g} ({low:.3g}–{high:.3g})"


def _level_cells(title: str, values: pd.Series, all_values: pd.Series) -> _Cells:
    """Count ``values`` at each level of ``all_values``, so that every split gets the same rows.

    Both are text, and the empty level is called unknown.
    """
    return {
        f"{title}: {level or 'unknown'}": f"{(values == level).sum():,}" for level in sorted(set(all_values))
    }


def _covariate_cells(name: str, exams: pd.DataFrame, all_exams: pd.DataFrame) -> _Cells:
    """Describe a covariate among ``exams``, unless its values in the whole cohort might identify a woman.

    A few levels get counts, and small numbers get quartiles. Any other covariate gets no cells.
    """
    once_per_woman = all_exams.drop_duplicates(["patient_id", name])[name]
    stated = once_per_woman[once_per_woman != ""]
    if stated.nunique() <= min(MOST_LEVELS, len(stated) / 2):
        return _level_cells(f"Exams by {name}", exams[name], all_exams[name])
    are_small_numbers = (pd.to_numeric(stated, errors="coerce").abs() < _LARGEST_MEASURE).all()
    if are_small_numbers and not name.endswith("_id"):
        return {name: _quartiles(pd.to_numeric(exams[name], errors="coerce"))}
    return {}


def _outcome_cells(exams: pd.DataFrame) -> _Cells:
    """Describe the follow-up of these exams, as far as they have `OUTCOME_COLUMNS`."""
    cells = {}
    outcome = event_or_label(exams)
    if outcome is not None:
        cells["Exams with no known outcome"] = f"{outcome.isna().sum():,}"
    if "event" in exams:
        cells["Years from exam to diagnosis"] = _quartiles(exams.years_to_event[exams.event == 1])
        cells["Years of follow-up otherwise"] = _quartiles(exams.years_to_event[exams.event == 0])
    if "died" in exams:
        cells["Women who died with no diagnosis"] = f"{exams.patient_id[exams.died == 1].nunique():,}"
    return cells


def _split_cells(cohort: Cohort, splits: list[str]) -> _Cells:
    """Return the whole column for the women of these splits."""
    exams = cohort.exams[cohort.exams.split.isin(splits)]
    images = cohort.images[cohort.images.split.isin(splits)]
    counts = cohort.summary().set_index("split").loc[splits].sum()
    cells = {title: f"{counts[name]:,}" for name, title in _COUNT_TITLES.items() if name in counts}
    exams_with_prior = images[images.prior_exam_id != ""].drop_duplicates(EXAM_KEY)
    cells["Exams with a prior"] = f"{len(exams_with_prior):,}"
    cells |= _outcome_cells(exams)
    for name in exams.columns.drop([*EXAM_KEY, "exam_date", "split", *OUTCOME_COLUMNS], errors="ignore"):
        cells |= _covariate_cells(name, exams, cohort.exams)
    for name in ("view", "manufacturer", "display"):
        cells |= _level_cells(f"Images by {name}", images[name], cohort.images[name])
    return cells


def _splits_section(cohort: Cohort) -> Section:
    columns = {split.capitalize(): _split_cells(cohort, [split]) for split in SPLITS}
    columns["All"] = _split_cells(cohort, list(SPLITS))
    explanation = (
        "Numbers with a range are medians and quartiles over exams. "
        f"The split's fingerprint is {cohort.info.fingerprint}."
    )
    table = pd.DataFrame(columns).reset_index(names="")
    return Section("The cohort by split", paragraphs=[explanation], table=table)


def _checks_section(cohort: Cohort) -> Section:
    """Return what a person should look at: unmatched women, doubtful images and overrides."""
    lines = []
    for problem, count in Counter(cohort.unmatched.problem).items():
        lines.append(f"{count:,} of the women {problem}; see unmatched.csv.")
    doubts: Counter[str] = Counter()
    for causes in cohort.images.doubts[cohort.images.doubts != ""]:
        doubts.update(causes.split(DOUBT_SEPARATOR))
    for cause, count in doubts.most_common():
        lines.append(f"{_counted(count, 'image', 'images')} to review: {cause}.")
    for action, count in Counter(cohort.applied_overrides.action).items():
        lines.append(f"{_counted(count, 'override', 'overrides')}: {action}.")
    return Section("To check", paragraphs=lines or ["No image is doubtful, and no identifier is unmatched."])


def write_cohort_page(cohort: Cohort, path: Path) -> None:
    """Write the page, as one HTML file."""
    sections = [
        _selection_section(cohort.info),
        _shortcuts_section(cohort),
        _splits_section(cohort),
        _checks_section(cohort),
    ]
    write_page(path, "Cohort", [section for section in sections if section is not None])

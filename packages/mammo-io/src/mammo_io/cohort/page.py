"""`cohort.html`: how the cohort came about and whom it holds. It names no woman and no file."""

from collections import Counter
from pathlib import Path

import pandas as pd

from mammo_io.cohort.acquisition import HIGH_AUC, measure_shortcuts
from mammo_io.cohort.folder import Cohort, Step
from mammo_io.cohort.outcomes import EXAM_KEY, OUTCOME_COLUMNS
from mammo_io.cohort.splits import SPLITS
from mammo_io.pages import Section, Stage, write_page

MOST_LEVELS = 8  # A covariate with more, or few that women share, may be a name or a record number.

_SAMPLING = {
    "screening": "This cohort was declared a screening population, not chosen by outcome.",
    "case-control": "This is a case-control set, so its share of cases is not a risk.",
    "enriched": "This cohort is enriched: cases are commoner in it than in the women it was drawn from.",
}


def _count(number: int, one: str, many: str = "") -> str:
    return f"{number:,} {one if number == 1 else many or one + 's'}"


def _stage(step: Step) -> Stage:
    women = f" of {_count(step.women, 'woman', 'women')}" if step.women else ""
    lost = [f"{count:,} × {reason}" for reason, count in step.left_out.items()]
    return Stage(step.name, _count(step.files, "file") + women, lost)


def _quartiles(values: pd.Series) -> str:
    low, median, high = values.quantile([0.25, 0.5, 0.75])
    return "–" if pd.isna(median) else f"{median:.3g} ({low:.3g}–{high:.3g})"


def _by_level(name: str, values: pd.Series, levels: pd.Series) -> dict[str, str]:
    return {f"{name}: {level or 'unknown'}": f"{(values == level).sum():,}" for level in sorted(set(levels))}


def _covariate(name: str, values: pd.Series, all_exams: pd.DataFrame) -> dict[str, str]:
    everyone = all_exams[name]
    stated = all_exams.drop_duplicates(["patient_id", name]).loc[everyone != "", name]
    if stated.nunique() <= min(MOST_LEVELS, len(stated) / 2):
        return _by_level(f"Exams by {name}", values, everyone)
    is_measure = not name.endswith("_id") and pd.to_numeric(stated, errors="coerce").abs().lt(1000).all()
    if is_measure:
        return {name: _quartiles(pd.to_numeric(values, errors="coerce"))}
    return {}


def _column(cohort: Cohort, splits: list[str]) -> dict[str, str]:
    exams, images = (table[table.split.isin(splits)] for table in (cohort.exams, cohort.images))
    counts = cohort.summary().set_index("split").loc[splits].sum()
    names = {"women": "Women", "cases": "Women with cancer", "exams": "Exams", "images": "Images"}
    rows = {title: f"{counts[name]:,}" for name, title in names.items() if name in counts}
    rows["Exams with a prior"] = f"{len(images[images.prior_exam_id != ''].drop_duplicates(EXAM_KEY)):,}"
    if "cases" in counts:
        rows["Exams with no known outcome"] = f"{exams.get('event', exams.get('label')).isna().sum():,}"
    if "event" in exams:
        for event, title in ((1, "Years from exam to diagnosis"), (0, "Years of follow-up otherwise")):
            rows[title] = _quartiles(exams.years_to_event[exams.event == event])
    if "died" in exams:
        rows["Women who died with no diagnosis"] = f"{exams.patient_id[exams.died == 1].nunique():,}"
    for name in exams.columns.drop([*EXAM_KEY, "exam_date", "split", *OUTCOME_COLUMNS], errors="ignore"):
        rows |= _covariate(name, exams[name], cohort.exams)
    for name in ("view", "manufacturer", "display"):
        rows |= _by_level(f"Images by {name}", images[name], cohort.images[name])
    return rows


def _checks(cohort: Cohort) -> list[str]:
    doubts = Counter(cause for causes in cohort.images.doubts for cause in causes.split("; ") if cause)
    lines = [
        *(
            f"{count:,} of the women {problem}; see unmatched.csv."
            for problem, count in Counter(cohort.unmatched.problem).items()
        ),
        *(f"{_count(count, 'image')} to review: {cause}." for cause, count in doubts.most_common()),
        *(
            f"{_count(count, 'override')}: {action}."
            for action, count in Counter(cohort.applied_overrides.action).items()
        ),
    ]
    return lines or ["No image is doubtful, and no identifier is unmatched."]


def _shortcuts(cohort: Cohort) -> list[Section]:
    shortcuts = measure_shortcuts(cohort.of_exams(cohort.exams[cohort.exams.split != "test"]))
    if not shortcuts:
        return []
    table = pd.DataFrame(
        {
            "Fact": [shortcut.fact.capitalize() for shortcut in shortcuts],
            "AUC": [f"{shortcut.auc:.2f}" for shortcut in shortcuts],
            "Verdict": ["high" if shortcut.is_high else "" for shortcut in shortcuts],
        }
    )
    notice = ""
    if high := [shortcut.fact for shortcut in shortcuts if shortcut.is_high]:
        notice = (
            f"Cases differ from the other women in how they were imaged: {', '.join(high)}. A model can "
            "learn that instead of risk, so training stops unless you pass --accept-shortcuts."
        )
    explanation = (
        "How well each fact alone predicts the outcome, cross-validated among the training and validation "
        f"women. An AUC of 0.5 is chance. It counts as high above {HIGH_AUC}, if chance cannot explain it. "
        "Facts that are the same for all exams are not listed."
    )
    return [Section("Shortcuts", notice, [explanation], table)]


def write_cohort_page(cohort: Cohort, path: Path) -> None:
    info = cohort.info
    columns = {split.capitalize(): _column(cohort, [split]) for split in SPLITS}
    table = pd.DataFrame(columns | {"All": _column(cohort, list(SPLITS))}).reset_index(names="")
    notices = ["The images are simulated." * info.simulated, _SAMPLING.get(info.sampling, ""), info.caveat]
    sections = [
        Section(
            "Selection",
            notice=" ".join(filter(None, notices)),
            paragraphs=["Each file is counted once, under its first reason. excluded.csv names the files."],
            flow=[_stage(step) for step in info.flow],
        ),
        *_shortcuts(cohort),
        Section(
            "The cohort by split",
            paragraphs=[
                "Numbers with a range are medians and quartiles over exams. "
                f"The split's fingerprint is {info.fingerprint}."
            ],
            table=table,
        ),
        Section("To check", paragraphs=_checks(cohort)),
    ]
    write_page(path, "Cohort", sections)

"""The risk presets and encoders by five-fold cross-validation, on real mammograms and on simulated women.

In each fold the model gets the other four, of which a fifth validates, and makes every choice among those.
Scores become ranks within their fold before they are pooled, since each fold's model has a scale of its own.
The real tasks need MAMMO_DIGITAL_DATA, and the encoders a download.
"""

import argparse
import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import pandas as pd
from sklearn.model_selection import StratifiedKFold, train_test_split

from mammo_io.cohort import COHORT_FOLDER, Cohort, index
from mammo_io.simulate import simulate
from mammo_risk import train_risk
from mammo_risk.evaluation import acquisition_baseline
from mammo_risk.metrics import c_index, paired_difference, roc_auc

ACQUISITION = "acquisition"
MODELS = {
    "frozen": {"preset": "frozen"},
    "resnet18": {"preset": "frozen", "encoder": "timm/resnet18.a1_in1k"},
    "small": {"preset": "small"},
}
SIMULATIONS = {"simulated": {"women": 200, "seed": 41}, "no-signal": {"women": 120, "seed": 42, "signal": 0}}
TASKS = ("cancer", "dense", *SIMULATIONS)
FOLD_SEED = 77
BIG_MACHINES = 4


def indexed(folder: Path, source: Path, outcomes: Path) -> Cohort:
    return Cohort.load(folder) if COHORT_FOLDER.is_at(folder) else index(source, folder, outcomes)


def cohort_for(task: str, folder: Path) -> Cohort:
    if task in SIMULATIONS:
        study = folder / f"{task}-study"
        if not study.exists():
            simulate(study, **SIMULATIONS[task])
        return indexed(folder / task, study / "dicom", study / "outcomes.csv")
    rsna = Path(os.environ["MAMMO_DIGITAL_DATA"], "rsna")
    cohort = indexed(folder / "rsna", rsna / "one_breast_manifest.csv", rsna / "one_breast_outcomes.csv")
    if task == "cancer":
        return cohort
    graded = cohort.of_exams(cohort.exams[cohort.exams.density.isin(list("ABCD"))])
    return replace(graded, exams=graded.exams.assign(label=graded.exams.density.isin(list("CD")) * 1.0))


def folds(cohort: Cohort) -> Iterator[Cohort]:
    """Yield the cohort five times, each with another fifth of the women as its test split."""
    outcome = "event" if "event" in cohort.exams else "label"
    is_case = cohort.exams.groupby("patient_id")[outcome].max()
    for fitted, _ in StratifiedKFold(shuffle=True, random_state=FOLD_SEED).split(is_case, is_case):
        known = is_case.iloc[fitted]
        train, validation = train_test_split(
            known.index, test_size=0.2, stratify=known, random_state=FOLD_SEED
        )
        split = pd.Series("test", is_case.index)
        split[train] = "train"
        split[validation] = "validation"
        exams = cohort.exams.assign(split=cohort.exams.patient_id.map(split))
        images = cohort.images.assign(split=cohort.images.patient_id.map(split))
        yield replace(cohort, exams=exams, images=images)


def held_out_scores(cohort: Cohort, model: str) -> pd.DataFrame:
    tables = []
    for fold in folds(cohort):
        if model == ACQUISITION:
            tables += acquisition_baseline(fold, fold.only("test").exams).values()
        else:
            trained = train_risk(fold, **MODELS[model], accept_shortcuts=True)
            tables.append(trained.predict(fold.only("test")).rename(columns={"risk_5": "score"}))
    ranked = [table.assign(score=table.score.rank(pct=True)) for table in tables]
    return pd.concat(ranked).sort_values(["patient_id", "exam_id"])


def estimate(table: pd.DataFrame):
    if "event" in table:
        return c_index(table.years_to_event, table.event, table.score, groups=table.patient_id)
    return roc_auc(table.label, table.score, groups=table.patient_id)


def cell(result) -> str:
    return f"{result.value:.3f} ({result.low:.3f} to {result.high:.3f})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "folder", type=Path, help="for the cohorts, and the scores, which a second run reuses"
    )
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=TASKS)
    parser.add_argument("--models", nargs="+", choices=[*MODELS, ACQUISITION], default=[*MODELS, ACQUISITION])
    args = parser.parse_args()
    for task in args.tasks:
        cohort = cohort_for(task, args.folder)
        results = {}
        for model in args.models:
            file = args.folder / f"{task}-{model}.csv"
            if not file.exists():
                held_out_scores(cohort, model).to_csv(file, index=False)
            table = pd.read_csv(file)
            results[model] = estimate(table)
            print(f"{task}, {model}: {cell(results[model])}, {table.patient_id.nunique()} women", flush=True)
            if task == "cancer" and model != ACQUISITION:
                for machine in table.machine_id.value_counts().index[:BIG_MACHINES]:
                    own = table[table.machine_id == machine]
                    print(f"  machine {machine}: {cell(estimate(own))}, {len(own)} women", flush=True)
        if {"frozen", "small"} <= results.keys():
            print(
                f"{task}, frozen minus small: {cell(paired_difference(results['frozen'], results['small']))}"
            )


if __name__ == "__main__":
    main()

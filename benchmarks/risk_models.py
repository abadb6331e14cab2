"""The paper's five risk models, the full model, and the full model without each part, on simulated women.

All have the small preset. They train and validate on one cohort, and `--test` scores every woman of another,
freshly seeded one. Choose settings without it. The folder keeps cohorts and models, so a run resumes.
"""

import argparse
from pathlib import Path

import pandas as pd

from mammo_io.cohort import EXAM_KEY, Cohort, IndexSettings, index
from mammo_io.simulate import SimulationSettings, simulate
from mammo_risk import train_risk
from mammo_risk.deep.model import RiskModel
from mammo_risk.evaluation import assess, read_predictions
from mammo_risk.report import with_interval

PAPERS = {
    name: {"align": align, "priors": 1, "fusion": "fixed"}
    for name, align in {
        "NoAlign": "none",
        "FeatAlign": "feat",
        "FeatAlignReg": "feat-reg",
        "ImgFeatAlign": "img-feat",
        "ImgAlign": "img",
    }.items()
}
FULL = {
    "priors": 4,
    "fusion": "learned",
    "asymmetry": True,
    "bilateral": "elastic-net",
    "factors": ("age_at_entry",),
}
MODELS = PAPERS | {
    "Full": FULL,
    "One prior": FULL | {"priors": 1},
    "Attention": FULL | {"align": "attention"},
    "Fixed fusion": FULL | {"fusion": "fixed", "asymmetry": False},
    "No left-right difference": FULL | {"asymmetry": False},
    "No bilateral score": FULL | {"bilateral": None},
    "No age": FULL | {"factors": ()},
    "Neither score nor age": FULL | {"bilateral": None, "factors": ()},
    "No score, age or left-right": FULL | {"bilateral": None, "factors": (), "asymmetry": False},
}


def simulated(folder: Path, women: int, seed: int, signal: float) -> Cohort:
    source = folder / "source"
    if not (folder / "cohort/cohort.json").exists():
        simulate(source, SimulationSettings(women=women, seed=seed, signal=signal))
        index(source / "dicom", folder / "cohort", source / "outcomes.csv", IndexSettings(screening=True))
    return Cohort.load(folder / "cohort")


def report(predictions: dict[str, pd.DataFrame]) -> None:
    """The best of the five is picked on these same women, which favours it."""
    metrics = assess(predictions).metrics.set_index(["model", "metric"])
    c_index = metrics.value[:, "c_index"]
    best = max(PAPERS.keys() & predictions.keys(), key=c_index.get, default="")

    def gain(name: str, reference: str) -> str:
        if name == reference or not {name, reference} <= predictions.keys():
            return ""
        pair = assess({key: predictions[key] for key in (reference, name)}).differences
        row = pair[pair.metric == "c_index"].iloc[0]
        return with_interval(row.difference, row.low, row.high, "+.3f")

    print(f"| Simulated | C-index | Over {best} | Full minus this | AUC, year 5 | Observed / expected |")
    print("| --- " * 6 + "|")
    for name in predictions:
        cells = [
            with_interval(*metrics.loc[(name, "c_index"), ["value", "low", "high"]]),
            gain(name, best) * (name not in PAPERS),
            gain("Full", name),
            *(f"{metrics.value[name, metric]:.2f}" for metric in ("auc_5", "observed_over_expected_5")),
        ]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)
    for pair in (
        ("No score, age or left-right", "ImgAlign"),
        ("Neither score nor age", "No score, age or left-right"),
    ):
        print("\n{} minus {}:".format(*pair), gain(*pair))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--women", type=int, default=2000, help="the test cohort has half as many")
    parser.add_argument("--seed", type=int, default=11, help="the test cohort has the next")
    parser.add_argument("--signal", type=float, default=1)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    parser.add_argument("--test", action="store_true")
    args = parser.parse_args()
    cohort = simulated(folder := args.folder / "develop", args.women, args.seed, args.signal)
    scored, predictions = cohort.only("validation"), {}
    if args.test:
        scored = simulated(folder := args.folder / "test", args.women // 2, args.seed + 1, args.signal)
    for name in args.models:
        if not (args.folder / name / "model.json").exists():
            train_risk(cohort, args.folder / name, preset="small", **MODELS[name])
        predictions[name] = RiskModel.load(args.folder / name).predict(scored)
    truth = read_predictions([folder / "source/truth/risks.csv"])["risks"]
    print(scored.summary().to_string(index=False), "\n")
    report(predictions | {"True risks": truth.merge(scored.exams[EXAM_KEY])})


if __name__ == "__main__":
    main()

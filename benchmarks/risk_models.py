"""The five risk models with the small preset on simulated women, beside the ceiling and two baselines.

The folder keeps the cohort and the models, so a second run only reports. Choose settings on other seeds.
"""

import argparse
from pathlib import Path

from mammo_apps.training import train_risk
from mammo_io.cohort import EXAM_KEY, Cohort, IndexSettings, index
from mammo_io.simulate import SimulationSettings, simulate
from mammo_risk.deep.model import RiskModel
from mammo_risk.deep.settings import PRESETS
from mammo_risk.evaluation import assess, read_models, write_report
from mammo_risk.evaluation.wording import with_interval

MODELS = {
    "Current images only": {"priors": 0},
    "NoAlign": {"align": "none"},
    "FeatAlign": {"align": "feat"},
    "FeatAlignReg": {"align": "feat-reg"},
    "ImgFeatAlign": {"align": "img-feat"},
    "ImgAlign": {"align": "img"},
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--women", type=int, default=1200)
    parser.add_argument("--seed", type=int, default=2027)
    parser.add_argument("--signal", type=float, default=1)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    args = parser.parse_args()
    source, folder = args.folder / "source", args.folder / "cohort"
    if not folder.joinpath("cohort.json").exists():
        simulate(source, SimulationSettings(women=args.women, seed=args.seed, signal=args.signal))
        index(source / "dicom", folder, source / "outcomes.csv", IndexSettings(screening=True))
    cohort, predictions = Cohort.load(folder), {}
    test = cohort.only("test")
    for name in args.models:
        if not (args.folder / name / "model.json").exists():
            train_risk(cohort, PRESETS["small"].model_copy(update=MODELS[name]), args.folder / name)
        predictions[name] = RiskModel.load(args.folder / name).predict(test)
    predictions["True risks"] = read_models([source / "truth/risks.csv"])["risks"].merge(test.exams[EXAM_KEY])
    assessment = assess(predictions)
    write_report(assessment, args.folder / "report")
    metrics = assessment.metrics.set_index(["model", "metric"])
    gains = assessment.differences.query("metric == 'c_index' and reference == @args.models[0]").set_index(
        "model"
    )
    print(cohort.summary().to_string(index=False), "\n")
    wanted, ceiling = (
        ["c_index", "auc_1", "auc_3", "auc_5", "observed_over_expected_5"],
        metrics.value["True risks", "c_index"],
    )
    print(f"| Simulated | {' | '.join(wanted)} | Over the first | Of the way |\n" + "| --- " * 8 + "|")
    for name in predictions:
        cells = [
            with_interval(*metrics.loc[(name, metric), ["value", "low", "high"]], ".2f") for metric in wanted
        ]
        cells.append(
            with_interval(*gains.loc[name, ["difference", "low", "high"]], "+.3f")
            if name in gains.index
            else ""
        )
        way = f"{(metrics.value[name, 'c_index'] - 0.5) / (ceiling - 0.5):.0%}" if args.signal else ""
        print(f"| {name} | {' | '.join(cells)} | {way} |")


if __name__ == "__main__":
    main()

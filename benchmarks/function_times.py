"""Every public function on a small and a large input, beside a peer or the plain way to a like result.

A ratio is our time over the baseline's, and one marked "floor" does only a part of the job. The first call is
on the small input, and includes loading any kernel that no row above has used.
"""

import argparse
import subprocess
import sys
import time
import warnings
from collections.abc import Callable
from functools import partial
from inspect import isfunction
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import cv2
import numpy as np
import pandas as pd
import pydicom
import torch
from lifelines import CoxPHFitter, KaplanMeierFitter
from lifelines.utils import concordance_index
from matplotlib.figure import Figure
from outcomes import simulated_predictions
from pydicom.pixels import apply_voi_lut
from scipy import ndimage, special, stats
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV
from sklearn.metrics import accuracy_score, brier_score_loss, recall_score, roc_auc_score, roc_curve
from timing import median_seconds
from torch.nn import functional

import mammo_features as features
import mammo_io as io
import mammo_register as register
import mammo_risk
from mammo_io import cohort as cohorts
from mammo_io import simulate
from mammo_io.pages import Section
from mammo_io.storage import Cache
from mammo_kernels import roughness, spatial, texture
from mammo_risk import bilateral, evaluation, metrics, report

# Whole jobs and their inner steps, which command_times.py times within these commands.
WITHIN_COMMANDS = {
    "index": {"argument", "arguments_spelled", "read_covariate", "read_labels"},
    "review": {"review"},
    "features": {"image_keys"},
    "regions": {"choose_exam"},
    "train bilateral": {"train_bilateral", "check_shortcuts", "acquisition_facts", "acquisition_scores"},
    "train regnet": {"train_regnet"},
    "train risk": {"train_risk", "canvas_pairs", "canvases_of", "match_outlines", "shows_absolute_risk"},
    "embed": {"embed"},
    "predict": {"load_model"},
    "predict --explain": {"open_source", "change_map"},
    "reproduce optical-density": {"compare_schemes"},
}
PACKAGES = (
    mammo_risk,
    io,
    cohorts,
    simulate,
    features,
    register,
    texture,
    roughness,
    spatial,
    bilateral,
    evaluation,
    metrics,
    report,
)
SIZES = {"small": ((150, 110), 300), "large": ((2294, 1914), 30_000)}


class Case(NamedTuple):
    ours: Callable[[], object]
    baseline: str
    theirs: Callable[[], object]


def decoded(*paths: str) -> list[np.ndarray]:
    return [apply_voi_lut(file.pixel_array, file) for file in map(pydicom.dcmread, paths)]


def plain_mask(*images: io.Mammogram) -> list[np.ndarray]:
    labelled = (ndimage.label(image.pixels > image.pixels.mean() / 2)[0] for image in images)
    return [labels == 1 + np.bincount(labels.ravel())[1:].argmax() for labels in labelled]


def flow(*images: np.ndarray) -> np.ndarray:
    grey = (cv2.resize((image * (255 / image.max())).astype(np.uint8), (512, 1024)) for image in images)
    return cv2.DISOpticalFlow_create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM).calc(*grey, None)


def image_cases(folder: Path, shape: tuple[int, int], scratch: Callable[[], Path]) -> dict[str, Case]:
    settings = simulate.SimulationSettings(women=1, seed=3, rows=shape[0], columns=shape[1])
    simulate.simulate(folder, settings)
    cohort = cohorts.index(folder / "dicom", folder / "c")
    rows = list(cohort.images.query("view == 'MLO'").itertuples())
    (left, right, later), paths = map(cohorts.read_row, rows[:3]), list(cohort.images.path)
    mask, canvas = io.breast_mask(left), io.Canvas(rows=1024, columns=512)
    levels, scale = (1 + (left.pixels >> 11)) * mask, np.arange(4096.0)[None]

    def pairs() -> np.ndarray:
        return np.bincount((33 * levels[1:] + levels[:-1]).ravel())

    def uncached() -> object:
        return register.register_cohort(cohorts.Cohort(**vars(cohort) | {"cache": Cache(scratch())}))

    def flows() -> None:
        for _, series in cohort.images.groupby(["laterality", "view"]):
            images = decoded(*series.path)
            list(map(flow, images[1:], images))

    masks = "floor: threshold and label in SciPy", partial(plain_mask, left, right)
    reading = "floor: pydicom reads the files", partial(decoded, *paths)
    return {
        "read": Case(partial(io.read, left.path), "pydicom", partial(decoded, left.path)),
        "read_row": Case(partial(cohorts.read_row, rows[0]), "pydicom", partial(decoded, left.path)),
        "breast_mask": Case(partial(io.breast_mask, left), masks[0], partial(plain_mask, left)),
        "pectoral_mask": Case(partial(io.pectoral_mask, left), masks[0], partial(plain_mask, left)),
        "chest_wall": Case(partial(io.chest_wall, mask), "floor: column sums", partial(mask.sum, 0)),
        "fit_on_canvas": Case(partial(io.fit_on_canvas, [left, right], canvas), *masks),
        "simulate": Case(lambda: simulate.simulate(scratch(), settings), *reading),
        "index": Case(lambda: cohorts.index(folder / "dicom", scratch()), *reading),
        "build_cohort": Case(lambda: cohorts.build_cohort(folder / "dicom", scratch()), *reading),
        "breast_regions": Case(partial(features.breast_regions, left, right), *masks),
        "measure_density": Case(partial(features.measure_density, left), masks[0], partial(plain_mask, left)),
        "list_views": Case(partial(cohorts.list_views, folder / "dicom"), *reading),
        "breast_density": Case(partial(features.breast_density, left, right), *masks),
        "bilateral_features": Case(partial(features.bilateral_features, left, right), *masks),
        "texture_features": Case(
            partial(texture.texture_features, levels, 32), "floor: one GLCM in NumPy", pairs
        ),
        "texture_matrices": Case(
            partial(texture.texture_matrices, levels, 32), "floor: one GLCM in NumPy", pairs
        ),
        "roughness": Case(
            partial(roughness.roughness, left.pixels >> 4, mask, scale),
            "floor: SciPy's ranges",
            lambda: [ndimage.morphological_gradient(left.pixels, 2 * r + 1) for r in roughness.RADII],
        ),
        "register": Case(
            partial(register.register, later, left),
            "OpenCV DIS flow",
            partial(flow, later.pixels, left.pixels),
        ),
        "register_cohort": Case(uncached, "pydicom and DIS flow", flows),
    }


def spatial_cases(shape: tuple[int, int]) -> dict[str, Case]:
    images, half = torch.rand(2, 1, *shape), (shape[0] // 3, shape[1] // 3)
    field = functional.interpolate(shape[0] / 100 * torch.randn(2, 2, 6, 5), shape, mode="bicubic")
    matrix, points = torch.eye(2, 3).repeat(2, 1, 1) + 0.02, torch.rand(2, 10 * shape[0], 2) * shape[1]
    grid, windows = functional.affine_grid(matrix, images.shape, False), shape[0]
    attention = torch.randn(windows, 25, 192), torch.randn(4, 25, 25), torch.zeros(windows, 25, dtype=int)
    own = {
        "warp": (images, field),
        "affine_warp": (images, matrix),
        "sample_points": (images, points),
        "window_attention": attention,
        **dict.fromkeys(["jacobian_determinant", "folded_percent", "regulariser"], (field,)),
    }
    sampled = partial(functional.grid_sample, field, grid, align_corners=False)
    plain = {
        "grid_sample": ((field, grid, "bilinear", "zeros", False), "PyTorch's", sampled),
        "compose_displacements": ((field, field), "floor: `grid_sample`", sampled),
        "invert_displacement": ((field,), "20 `grid_sample`s", lambda: [sampled() for _ in range(20)]),
        "map_points": (
            (field, points),
            "floor: `grid_sample`",
            partial(functional.grid_sample, field, points[:, None] / shape[0], align_corners=False),
        ),
        "resize_displacement": (
            (field, half),
            "floor: `interpolate`",
            partial(functional.interpolate, field, half, mode="area"),
        ),
        "affine_displacement": (
            (matrix, shape),
            "`affine_grid`",
            partial(functional.affine_grid, matrix, images.shape, False),
        ),
        "default_backend": (("cpu",), "floor: `torch.device`", partial(torch.device, "cpu")),
    }
    for name, inputs in own.items():
        plain[name] = (
            inputs,
            "the PyTorch reference",
            partial(getattr(spatial, name), *inputs, backend="torch"),
        )
    return {
        name: Case(partial(getattr(spatial, name), *inputs), *rest) for name, (inputs, *rest) in plain.items()
    }


def table_cases(size: int, scratch: Callable[[], Path]) -> dict[str, Case]:
    (table,), rng = simulated_predictions(size // 3, 3, seed=5), np.random.default_rng(0)
    table.to_csv(file := scratch().with_suffix(".csv"), index=False)
    models, (years, event) = {"model": table}, table[["years_to_event", "event"]].to_numpy().T
    assessment, exams = (
        evaluation.assess(models),
        table.assign(split="train", age=rng.integers(40, 70, size).astype(str)),
    )
    info = cohorts.CohortInfo(settings=cohorts.IndexSettings(), fingerprint="", simulated=True, sampling="")
    exams["exam_date"] = pd.Timestamp("2010") + pd.to_timedelta(rng.integers(3000, size=size), "D")
    images = exams[["patient_id", "exam_id", "exam_date", "split"]].assign(
        manufacturer=rng.choice(["A", "B"], size), rows=3328, columns=2560, spacing_mm=0.07
    )
    images[["machine", "display", "laterality", "view", "pixel_digest"]] = ""
    cohort = cohorts.Cohort(info, images, *[exams] * 5, scratch())
    inputs = rng.normal(size=(max(100, size // 10), 592))
    labels = inputs[:, ::100].sum(1) + rng.normal(size=len(inputs)) > 0
    one_c = "floor: one C-index in lifelines", partial(concordance_index, years, -table.risk_5, event)
    counting = "floor: pandas counts", table.notes.value_counts
    return {
        "year_status": Case(
            partial(cohorts.year_status, years, event, 2),
            "pandas",
            lambda: (table.event * table.years_to_event.le(2)).where(
                table.event.eq(1) | table.years_to_event.ge(2)
            ),
        ),
        "reason_counts": Case(
            partial(cohorts.reason_counts, table.notes),
            "pandas",
            lambda: table.notes.str.partition(":")[0].value_counts(),
        ),
        "resample_women": Case(
            lambda: list(cohorts.resample_women(size, 100, 0)),
            "NumPy's multinomial",
            partial(rng.multinomial, size, np.full(size, 1 / size), 100),
        ),
        "mean_by_woman": Case(
            partial(cohorts.mean_by_woman, table[["patient_id", "risk_5"]]),
            "SciPy's bootstrap",
            lambda: stats.bootstrap(
                [table.groupby("patient_id").risk_5.mean()], np.mean, n_resamples=1000, method="percentile"
            ),
        ),
        "make_scheme": Case(
            lambda: bilateral.make_scheme().fit(inputs, labels),
            "`LogisticRegressionCV`",
            lambda: LogisticRegressionCV().fit(inputs, labels),
        ),
        "read_predictions": Case(
            partial(evaluation.read_predictions, [file]), "floor: `read_csv`", partial(pd.read_csv, file)
        ),
        "assess": Case(partial(evaluation.assess, models), *one_c),
        "write_report": Case(lambda: report.write_report(assessment, scratch()), *one_c),
        "evaluate": Case(lambda: evaluation.evaluate(models, scratch()), *one_c),
        "cox_baselines": Case(
            partial(evaluation.cox_baselines, cohort, table[["exam_id"]]),
            "floor: one of its 15 fits",
            lambda: CoxPHFitter().fit(
                exams[["age", "years_to_event", "event"]].astype(float), "years_to_event", "event"
            ),
        ),
        "acquisition_baseline": Case(
            partial(evaluation.acquisition_baseline, cohort, table[["exam_id"]]),
            "floor: one mean by vendor",
            lambda: exams.event.groupby(images.manufacturer).transform("mean"),
        ),
        "deaths_in": Case(partial(cohorts.deaths_in, table.assign(died=1 - event)), *counting),
        "omissions": Case(partial(report.omissions, assessment), *counting),
        "cautions": Case(partial(report.cautions, models), *counting),
        "summary_table": Case(
            partial(report.summary_table, assessment.metrics),
            "floor: `pivot`",
            partial(assessment.metrics.pivot, index="model", columns="metric", values="value"),
        ),
    }


def metric_cases(size: int) -> dict[str, Case]:
    """Ours have an interval from 1,000 resamples, and the baselines have none."""
    table, other = simulated_predictions(size // 3, 3, seed=5, noises=(0.5, 1))
    years, event, risk = table[["years_to_event", "event", "risk_5"]].to_numpy().T
    women = table.patient_id
    called = risk > 0.5
    one_c = "floor: one C-index in lifelines", partial(concordance_index, years, -risk, event)
    one_auc = "floor: one AUC in scikit-learn", partial(roc_auc_score, event, risk)
    in_sklearn = "floor: one value in scikit-learn"
    baselines = {
        "c_index": one_c,
        "uno_c_index": one_c,
        "paper_c_index": one_c,
        "auc": one_auc,
        "brier_score": (in_sklearn, partial(brier_score_loss, event, risk)),
        "observed_over_expected": ("floor: one Kaplan–Meier", partial(KaplanMeierFitter().fit, years, event)),
        "calibration_slope": (
            in_sklearn,
            partial(LogisticRegression().fit, special.logit(risk)[:, None], event),
        ),
        "accuracy": (in_sklearn, partial(accuracy_score, event, called)),
        "sensitivity": (in_sklearn, partial(recall_score, event, called)),
        "specificity": (in_sklearn, partial(recall_score, event, called, pos_label=0)),
    }
    cases = {
        name: Case(partial(getattr(metrics, name), years, event, risk, groups=women), *baseline)
        for name, baseline in baselines.items()
    }
    two_aucs = [metrics.roc_auc(event, scores) for scores in (risk, other.risk_5)]
    return cases | {
        "roc_auc": Case(partial(metrics.roc_auc, event, risk, groups=women), *one_auc),
        "paired_difference": Case(partial(metrics.paired_difference, *two_aucs), *one_auc),
        "mean_over_repeats": Case(
            partial(evaluation.mean_over_repeats, women.to_frame().assign(label=event), risk[None], 0.5, 0),
            *one_auc,
        ),
    }


def report_cases(size: int, scratch: Callable[[], Path]) -> dict[str, Case]:
    (table,) = simulated_predictions(size // 3, 3, seed=5)
    found = evaluation.assess(table).metrics
    curve = report.RocCurve(table.event.to_numpy() == 1, table.risk_5.to_numpy(), "model")
    exhibit = report.Exhibit("metrics", Section("Metrics", table=found))
    formatting = "floor: `format`", partial(format, 0.5, ".3f")
    return {
        "assess_and_report": Case(
            lambda: report.assess_and_report(table, scratch()),
            "floor: one C-index in lifelines",
            partial(concordance_index, table.years_to_event, -table.risk_5, table.event),
        ),
        "write_document": Case(
            lambda: report.write_document(scratch(), "Title", [exhibit], {}),
            "floor: `to_html`",
            found.to_html,
        ),
        "roc_figure": Case(
            partial(report.roc_figure, ["model"], {"model": curve}),
            "scikit-learn's curve, plotted",
            lambda: Figure().subplots().plot(*roc_curve(curve.is_case, curve.scores)[:2]),
        ),
        "sweep_figure": Case(
            partial(report.sweep_figure, found, ["c_index"], "α"),
            "floor: empty axes",
            lambda: Figure().subplots(),
        ),
        "with_interval": Case(partial(report.with_interval, 0.5, 0.4, 0.6), *formatting),
        "metric_label": Case(partial(report.metric_label, "auc_5"), *formatting),
        "factor_column": Case(
            partial(evaluation.factor_column, table, "density"),
            "pandas",
            partial(table.columns.str.endswith, "density"),
        ),
    }


def import_seconds(name: str) -> float:
    start = time.perf_counter()
    subprocess.run([sys.executable, "-c", f"from {name} import *"], check=True)
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--functions", nargs="+", metavar="NAME")
    parser.add_argument(
        "--tiny", action="store_true", help="only check that it runs, and leaves no function out"
    )
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    with TemporaryDirectory() as folder:
        names = (Path(folder, str(number)) for number in count())
        scratch, sizes = partial(next, names), list(SIZES.values())[: 1 if args.tiny else None]
        cases = [
            image_cases(scratch(), shape, scratch)
            | spatial_cases(shape)
            | table_cases(rows, scratch)
            | metric_cases(rows)
            | report_cases(rows, scratch)
            for shape, rows in sizes
        ]
        public = {
            name for package in PACKAGES for name in package.__all__ if isfunction(getattr(package, name))
        }
        timed = set(cases[0]).union(*WITHIN_COMMANDS.values())
        if public != timed:
            raise SystemExit(f"not both public and timed: {public ^ timed}")
        print(
            "| Function | First call, ms | Small, ms | Ratio | Large, ms | Ratio | The ratio is to |\n"
            + "| --- " * 7
            + "|"
        )
        for name in args.functions or cases[0]:
            start = time.perf_counter()
            cases[0][name].ours()
            cells = [f"{1e3 * (time.perf_counter() - start):.0f}"]
            for case in (each[name] for each in cases):
                ours, theirs = median_seconds([case.ours, case.theirs], 1 if args.tiny else 3)
                cells.append(
                    f"{1e3 * ours:,.{2 * (ours < 0.01)}f} | {ours / theirs:,.{2 * (ours < 10 * theirs)}f}"
                )
            print(f"| `{name}` | {' | '.join(cells)} | {case.baseline} |", flush=True)
    if not (args.tiny or args.functions):
        print("\n| Import | Seconds in a new process |\n| --- | --- |")
        for package in PACKAGES:
            print(f"| `{package.__name__}` | {import_seconds(package.__name__):.2f} |")


if __name__ == "__main__":
    main()

"""The bootstrap beside a loop over lifelines, the whole command's time, and the intervals' coverage."""

import argparse
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from joblib import Parallel, delayed
from lifelines.utils import concordance_index
from outcomes import simulated_predictions
from timing import median_seconds

from mammo_io.cohort import resample_women
from mammo_risk.evaluation.calibration import brier, calibration_slope, observed_over_expected
from mammo_risk.evaluation.discrimination import auc, harrell_c_index, uno_c_index
from mammo_risk.evaluation.estimates import RESAMPLES, estimate, interval
from mammo_risk.evaluation.resampling import Resamples
from mammo_risk.evaluation.scored import Scored
from mammo_risk.evaluation.statistics import Statistic

NOISES = (0.5, 1.0)


def bootstrap_speed(women: int, looped: int) -> None:
    (table,) = simulated_predictions(women, 4, seed=0)
    scored = Scored.of(table)
    ours = estimate(scored, [harrell_c_index(scored)])["c_index"].samples
    weights = next(resample_women(women, RESAMPLES, 0)).astype(int)

    def lifelines() -> list[float]:
        resampled = (
            table.iloc[np.arange(len(table)).repeat(drawn[scored.woman])] for drawn in weights.T[:looped]
        )
        return [
            concordance_index(r.years_to_event.clip(upper=5), -r.risk_5, r.event * (r.years_to_event <= 5))
            for r in resampled
        ]

    np.testing.assert_allclose(ours[:looped], lifelines())
    mine, theirs = median_seconds(
        [lambda: estimate(s := Scored.of(table), [harrell_c_index(s)]), lifelines], 3
    )
    theirs *= RESAMPLES / looped
    print(
        f"{RESAMPLES} resamples of {len(table)} exams: {mine:.3f} s; lifelines {theirs:.0f} s, from "
        f"{looped}: {theirs / mine:.0f}×\n"
    )


def report_speed(sizes: list[int]) -> None:
    print("| Exams | One model, s | Two models by density, s |\n" + "| --- " * 3 + "|")
    for exams in sizes:
        with TemporaryDirectory() as scratch:
            for name, table in zip("ab", simulated_predictions(exams // 4, 4, 0, NOISES), strict=True):
                table.to_csv(Path(scratch, f"{name}.csv"), index=False)
            times = []
            for arguments in ("a.csv", "a.csv b.csv --by density"):
                command, start = ["evaluate", *arguments.split(), "--out", "r"], time.perf_counter()
                subprocess.run(
                    [Path(sys.executable).with_name("mammo"), *command],
                    cwd=scratch,
                    check=True,
                    capture_output=True,
                )
                times.append(time.perf_counter() - start)
        print(f"| {exams} | {times[0]:.1f} | {times[1]:.1f} |", flush=True)


def checked(scored: Scored) -> list[Statistic]:
    return [
        harrell_c_index(scored),
        uno_c_index(scored),
        *(kind(scored, 5) for kind in (auc, brier, observed_over_expected, calibration_slope)),
    ]


def intervals(seed: int) -> list[tuple[float, float]]:
    first, second = map(Scored.of, simulated_predictions(400, 8, seed, NOISES))
    found, other = (
        estimate(first, checked(first), seed),
        estimate(second, [harrell_c_index(second)], seed)["c_index"],
    )
    return [(one.low, one.high) for one in found.values()] + [
        interval(found["c_index"].samples - other.samples)
    ]


def coverage(cohorts: int, population: int) -> None:
    first, second = map(Scored.of, simulated_predictions(population, 1, 2**31, NOISES))
    truth = {statistic.name: statistic.values(Resamples(first))[0] for statistic in checked(first)}
    truth["paired c_index"] = truth["c_index"] - harrell_c_index(second).values(Resamples(second))[0]
    low, high = np.transpose(Parallel(-1)(delayed(intervals)(seed) for seed in range(cohorts)), (2, 0, 1))
    print(f"\n| Statistic | Covered, of {cohorts} cohorts |\n| --- | --- |")
    for name, covered in zip(
        truth, ((low <= list(truth.values())) & (high >= list(truth.values()))).mean(0), strict=True
    ):
        print(f"| {name} | {covered:.1%} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tiny", action="store_true", help="only check that it runs")
    tiny = parser.parse_args().tiny
    bootstrap_speed(*(100, 2) if tiny else (2500, 20))
    report_speed([] if tiny else [10_000, 30_000, 100_000])
    coverage(*(2, 2000) if tiny else (2000, 1_000_000))

"""The 592 features of a full-size pair: time beside PyRadiomics, peak memory, and the gain of two workers."""

import argparse
import os
import resource
import shutil
import subprocess
import sys
import time
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import cv2
import numpy as np
import pandas as pd
from texture import quantised
from texture_peers import pyradiomics
from timing import median_seconds, print_comparison

from mammo_features import FeatureSettings, bilateral_features
from mammo_features.table import feature_table
from mammo_io import read
from mammo_io.cohort import Cohort, index

PEER_PIXELS = 3_400_000
EXAMS = 48


def time_cohort(folder: Path, cores: int) -> None:
    """Print seconds and peak megabytes for a process of its own that may use only so many cores."""
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:cores])
    cv2.setNumThreads(cores)
    cohort = Cohort.load(folder)
    for part in (cohort.of_exams(cohort.exams.head(1)), cohort):  # The first loads the compiled code.
        shutil.rmtree(cohort.cache.folder)
        start = time.perf_counter()
        feature_table(part, FeatureSettings())
    print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024)


def print_workers(pair: list[Path]) -> None:
    with TemporaryDirectory() as scratch:
        rows = [
            (shutil.copy(path, Path(scratch, f"{n}{path.name}")), n, path.name[0], "CC")
            for n in range(EXAMS)
            for path in pair
        ]
        pd.DataFrame(rows, columns=["path", "patient_id", "laterality", "view"]).to_csv(
            Path(scratch, "m.csv")
        )
        index(Path(scratch, "m.csv"), Path(scratch, "c"))
        runs = [
            subprocess.check_output(
                [sys.executable, __file__, "--cohort", f"{scratch}/c", "--cores", cores]
            ).split()
            for cores in "121212"
        ]
    one, two = np.median(np.array(runs, float).reshape(3, 2, 2), axis=0)
    print("| Workers | Seconds an exam, with decoding | Peak MB of the process |\n| --- | --- | --- |")
    print(f"| 1 | {one[0] / EXAMS:.3f} | {one[1]:.0f} |")
    print(f"| 2 | {two[0] / EXAMS:.3f} ({one[0] / two[0]:.2f}×) | {two[1]:.0f} |\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cohort", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("--cores", type=int, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.cohort:
        return time_cohort(options.cohort, options.cores)
    data = Path(os.environ["MAMMO_TEST_DATA"]) / "data"
    pair = [data / f"digital/pair-16bit/{side}-CC.png" for side in "LR"]
    print_workers(pair)  # First, since a child's peak memory starts from its parent's.
    cv2.setNumThreads(1)
    image = read(data / "pairs/a-mlo/current.png").pixels
    zoom = (PEER_PIXELS / np.count_nonzero(image)) ** 0.5
    peer = pyradiomics(quantised(cv2.resize(image, None, fx=zoom, fy=zoom), 32), 32)
    ours = partial(bilateral_features, *map(read, pair))
    print_comparison("PyRadiomics, one region", [("592 features", *median_seconds([ours, peer], rounds=7))])


if __name__ == "__main__":
    main()

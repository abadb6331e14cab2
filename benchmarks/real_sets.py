"""Everything that real mammograms can show: polarity, masks, density, its speed, and the main job."""

import argparse
import subprocess
import sys
import time
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import masks
import pandas as pd
from density import print_density
from joblib import Parallel, delayed
from real_images import WHITE_MACHINES, digital_folder, open_image, real_images
from threadpoolctl import threadpool_limits
from timing import median_seconds

from mammo_features import measure_density
from mammo_io import InputError, Mammogram
from mammo_io.image.doubts import DOUBTFUL, pixel_doubts, why_no_breast
from mammo_io.image.mask import Outline
from mammo_io.image.pectoral import muscle_in
from mammo_io.tables.records import records


def _findings(row):
    image = open_image(row)
    is_white = row.machine_id in WHITE_MACHINES
    found = {"Images": 1, "Turned": image.inverted, "Wrong polarity": image.inverted != is_white}
    try:
        outline = Outline.of(image)
    except InputError:
        return found | {"Left out": True}
    doubts = pixel_doubts(outline, row.view)
    shows_muscle = muscle_in(outline, None).any()
    return found | {
        "Left out": bool(why_no_breast(outline)),
        "Doubtful": max(doubts.values()) >= DOUBTFUL,
        "Called upside down": doubts["it may be upside down"] >= DOUBTFUL,
        "MLO views": row.view == "MLO",
        "… with a muscle, if the view is withheld": shows_muscle and row.view == "MLO",
        "CC views": row.view == "CC",
        "… with a muscle, likewise": shows_muscle and row.view == "CC",
    }


def print_reading(images):
    findings = pd.DataFrame(Parallel(-1)(delayed(_findings)(row) for row in records(images)))
    counts = findings.astype(float).groupby(images.source, sort=False).sum().astype(int).T
    print(f"| | {' | '.join(counts.columns)} |\n" + "| --- " * 5 + "|")
    for name, row in counts.iterrows():
        print(f"| {name} | {' | '.join(map(str, row))} |")
    print()
    masks.main()


def print_speed(images):
    cv2.setNumThreads(1)
    print("| Image | Median ms | Slowest of 20, ms |\n| --- | --- | --- |")
    chosen = images[images.source == "INbreast"].sample(20, random_state=0)
    for rows, columns in ((3328, 2560), (5928, 4728), (640, 512)):
        seconds = []
        for row in records(chosen):
            image = Mammogram(cv2.resize(open_image(row).pixels, (columns, rows)), view=row.view)
            with threadpool_limits(1):
                seconds += median_seconds([partial(measure_density, image)], 3)
        print(f"| {rows}×{columns} | {1e3 * pd.Series(seconds).median():.0f} | {1e3 * max(seconds):.0f} |")


def print_main_job(images):
    """The label is BI-RADS 4 or more at this exam: a finding on the image, not future risk."""
    inbreast = images[images.source == "INbreast"]
    exams = inbreast.assign(label=inbreast.birads.astype(str).str[0].astype(int) >= 4)
    exams = exams.groupby(["patient_id", "exam_date"]).label.max().astype(int)
    commands = [
        [
            "index",
            digital_folder() / "inbreast/manifest.csv",
            "--outcomes",
            "outcomes.csv",
            "--out",
            "cohort",
        ],
        ["train", "bilateral", "cohort", "--out", "model"],
        ["predict", "model", "cohort", "--out", "predictions.csv"],
        ["evaluate", "predictions.csv", "--out", "report"],
    ]
    with TemporaryDirectory() as scratch:
        exams.rename_axis(["patient_id", "exam_id"]).to_csv(Path(scratch, "outcomes.csv"))
        print("| Command | Seconds |\n| --- | --- |")
        for command in commands:
            start = time.perf_counter()
            program = Path(sys.executable).with_name("mammo")
            subprocess.run([program, *command], cwd=scratch, check=True, stdout=subprocess.DEVNULL)
            print(f"| `{command[0]}` | {time.perf_counter() - start:.0f} |")
        auc = pd.read_csv(Path(scratch, "report/metrics.csv")).query("metric == 'auc'").iloc[0]
    print(f"\nAUC {auc.value:.2f} ({auc.low:.2f} to {auc.high:.2f})")
    print(f"{auc.events} of the {auc.n} test exams are cases.")


PARTS = {"reading": print_reading, "density": print_density, "speed": print_speed, "job": print_main_job}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parts = parser.parse_args().parts
    images = real_images()
    for part in parts:
        PARTS[part](images)
        print(flush=True)


if __name__ == "__main__":
    main()

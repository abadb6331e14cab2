"""How often the map of change peaks at the growing patch, in simulated exams that have one and a prior.

A peak counts if it is within 12 mm, two SDs of the patch, of its centre. The women are those of a
cohort that `risk_models.py` made, such as FOLDER/test.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

from mammo_io.cohort import EXAM_KEY, Cohort, mean_by_woman
from mammo_io.cohort.pairs import MAX_PRIORS
from mammo_register import AlignedPairs, Matcher, change_map
from mammo_register.networks.tensors import canvas_to_tensor

NEAR_MM = 12


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="with source/ and cohort/")
    parser.add_argument("--women", type=int, default=100)
    args = parser.parse_args()
    cohort, truth = Cohort.load(args.folder / "cohort"), args.folder / "source/truth"
    repeated = set(cohort.exams.patient_id[cohort.exams.patient_id.duplicated()])
    women = pd.read_csv(truth / "women.csv")
    women = women[women.growing & women.patient_id.isin(repeated)].head(args.women)
    cohort = cohort.of_exams(cohort.exams.merge(women[["patient_id"]]))
    patches = pd.read_csv(truth / "images.csv").set_index("path")[["patch_y", "patch_x"]]
    aligned, peaks = AlignedPairs.of(cohort, Matcher.canvas, Matcher(), MAX_PRIORS), []
    for path, rows in aligned.pairs.table.query("gap_years > 0").groupby("path"):
        row = rows.iloc[0]
        current, priors = canvas_to_tensor(aligned.pairs[row.name][0]), aligned.warped(rows.index.to_numpy())
        change = change_map(current, priors, list(rows.gap_years)).numpy()
        geometry, _ = aligned.pairs.stored[row.name].geometries()
        peak = geometry.to_source(np.array(np.unravel_index(change.argmax(), change.shape)))
        miss = np.hypot(*(peak - patches.loc["/".join(Path(path).parts[-2:])].to_numpy())) * row.spacing_mm
        peaks.append({**row[EXAM_KEY], "priors": len(rows), "height": change.max(), "miss_mm": miss})
    images = pd.DataFrame(peaks).assign(found=lambda table: 100.0 * (table.miss_mm <= NEAR_MM))
    exams = images.sort_values("height").groupby(EXAM_KEY).tail(1)
    groups = {
        "Exams: the highest peak in any view": exams,
        "Of those, with one prior": exams[exams.priors == 1],
        "Of those, with more": exams[exams.priors > 1],
        "Single images of the breast with the patch": images.dropna(subset="miss_mm"),
    }
    print("| Simulated | Count | Peak at the growth |\n" + "| --- " * 3 + "|")
    for name, rows in groups.items():
        share = mean_by_woman(rows[["patient_id", "found"]]).iloc[0]
        print(f"| {name} | {len(rows)} | {share['mean']:.0f}% ({share.low:.0f} to {share.high:.0f}) |")


if __name__ == "__main__":
    main()

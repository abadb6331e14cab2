"""Percent density beside mini-MIAS's three density classes. The threshold was chosen on every other woman."""

import os
from pathlib import Path
from tempfile import TemporaryDirectory

from mammo_features.table import density_table
from mammo_io.cohort import index

CLASSES = {"F": 0, "G": 1, "D": 2}  # Fatty, fatty-glandular and dense.


def main() -> None:
    mias = Path(os.environ["MAMMO_TEST_DATA"]) / "data/mias"
    print("| Threshold | Fatty | Glandular | Dense | Spearman |\n| --- | --- | --- | --- | --- |")
    with TemporaryDirectory() as scratch:
        cohort = index(mias / "manifest.csv", Path(scratch), mias / "outcomes.csv")
        unseen = cohort.of_exams(cohort.exams[1::2])
        for threshold in ("contrast", "paper"):
            table = density_table(unseen, threshold).merge(unseen.exams)
            percent, grade = table.filter(like="percent").mean(axis=1), table.density.map(CLASSES)
            means = " | ".join(f"{mean:.0f}%" for mean in percent.groupby(grade).mean())
            print(f"| `{threshold}` | {means} | {percent.corr(grade, 'spearman'):.2f} |")


if __name__ == "__main__":
    main()

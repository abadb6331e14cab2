"""Hours and disk for all of EMBED, from each step's rate on simulated, uncompressed 3328×2560 images."""

import argparse
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from joblib import cpu_count

from mammo_features import FeatureSettings
from mammo_features.table import feature_table
from mammo_io.cohort import Cohort, index
from mammo_io.cohort.pairs import canvas_pairs
from mammo_io.simulate import SimulationSettings, simulate
from mammo_register import AlignedPairs, Matcher
from mammo_risk.deep.settings import PRESETS

# Upper bounds: as if every image were a screening view, and every woman had four exams of four views.
IMAGES = 364_564
LATEST_PRIORS, FURTHER_PRIORS = 3 / 4 * IMAGES, 3 / 4 * IMAGES


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--women", type=int, default=8)
    with TemporaryDirectory() as scratch:
        folder, out = Path(scratch), Path(scratch, "c")
        simulate(folder, SimulationSettings(women=parser.parse_args().women, seed=8, rows=3328, columns=2560))

        def size() -> int:
            return sum(file.stat().st_size for file in out.rglob("*") if file.is_file())

        def step(name: str, run: Callable[[], object], count: int, unit: str, total: float) -> None:
            before, start = size(), time.perf_counter()
            run()
            seconds, disk = (time.perf_counter() - start) / count, (size() - before) / count
            budget = f"{seconds * total / 3600:.1f} | {disk * total / 1e9:.1f}"
            print(f"| {name} | {1e3 * seconds:.0f} {unit} | {total:,.0f} | {budget} |", flush=True)

        print(f"| Step | ms on {cpu_count()} cores | For EMBED | Hours | GB |\n" + "| --- " * 5 + "|")
        images = len(list(folder.rglob("*.dcm")))
        step("Index", lambda: index(folder / "dicom", out), images, "an image", IMAGES)
        cohort = Cohort.load(out)
        pairs = cohort.images.duplicated(["exam_id", "view"]).sum()
        feature_table(cohort.of_exams(cohort.exams[:1]), FeatureSettings(n_levels=8))  # Loads the kernels.
        step("592 features", lambda: feature_table(cohort, FeatureSettings()), pairs, "a pair", IMAGES / 2)
        for name, preset in PRESETS.items():
            canvas = preset.canvas
            step(f"Canvases, `{name}`", partial(canvas_pairs, cohort, canvas), images, "an image", IMAGES)
            table = canvas_pairs(cohort, canvas, 4).table.query("gap_years > 0")
            for what, priors, count, total in (
                ("the latest prior", 1, (table.lag == 1).sum(), LATEST_PRIORS),
                ("the other priors", 4, (table.lag > 1).sum(), FURTHER_PRIORS),
            ):
                align = partial(AlignedPairs.of, cohort, canvas, Matcher(), priors)
                step(f"Aligning {what}, `{name}`", align, count, "a pair", total)


if __name__ == "__main__":
    main()

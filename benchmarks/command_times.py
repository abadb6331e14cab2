"""Every command in a new process with empty caches, on a small and a large study, beside a floor.

The floor is a script that only imports the libraries which any tool would need for the job, and reads the
same input with pydicom or pandas. A ratio is our time over its time.
"""

import argparse
import shutil
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

MAMMO = Path(sys.executable).with_name("mammo")
# No setting was chosen on these sizes. The larger images are those of a GE detector.
STUDIES = {"small": "--women 14 --size 150x110 --seed 8", "large": "--women 14 --size 2294x1914 --seed 8"}
EXAMS = {"small": 300, "large": 30_000}


class Case(NamedTuple):
    """``reads`` is a query on ``images.csv``, or the name of a table."""

    arguments: str
    libraries: str
    reads: str = ""


_ALL, _FITTED, _TEST = "index >= 0", "split != 'test'", "split == 'test'"
_PAIR, _NETWORK = "path in ['{left}', '{right}']", "--preset small --epochs 1"
CASES = {
    "--help": Case("--help", "click"),
    "info": Case("info", "torch, numba"),
    "simulate": Case("simulate again {study}", "pandas", _ALL),
    "index": Case("index s/dicom --outcomes s/outcomes.csv --out indexed", "pandas", _ALL),
    "review": Case("review c --out review", "pandas, cv2", _ALL),
    "convert": Case("convert {left} --out a.png --mask b.png", "cv2", "path == '{left}'"),
    "features": Case("features c --out f.csv", "pandas, numba", _ALL),
    "features, one pair": Case("features --left {left} --right {right} --out f.csv", "pandas, numba", _PAIR),
    "density": Case("density c --out d.csv", "pandas, cv2", _ALL),
    "regions": Case("regions c --out r.png", "matplotlib.figure", _PAIR),
    "register": Case("register {later} {left} --out r", "torch, matplotlib.figure", _PAIR),
    "register, a cohort": Case("register c --out rc", "torch, pandas", _ALL),
    "train bilateral": Case(
        "train bilateral c --horizon 5 --out b", "sklearn.svm, numba", f"{_FITTED} and view == 'CC'"
    ),
    "train regnet": Case(f"train regnet c {_NETWORK} --config r.toml --out n", "lightning", _FITTED),
    "train risk": Case(f"train risk c {_NETWORK} --out m", "lightning, timm", _FITTED),
    "embed": Case("embed c --encoder m --out e.csv", "timm, pandas", _ALL),
    "predict, bilateral": Case("predict b c --out p.csv", "sklearn.svm, numba", f"{_TEST} and view == 'CC'"),
    "predict": Case("predict m c --out p.csv", "timm, pandas", _TEST),
    "predict --explain": Case(
        "predict m {woman} --explain why", "timm, matplotlib.figure", "patient_id == '{name}'"
    ),
    "evaluate": Case("evaluate scores.csv --out report", "lifelines, matplotlib.figure", "scores.csv"),
    "reproduce optical-density": Case(
        "reproduce optical-density c --horizon 5 --out od",
        "sklearn.svm, numba, matplotlib.figure",
        "view == 'CC'",
    ),
    "reproduce alignment": Case(
        f"reproduce alignment c {_NETWORK} --regnet-config r.toml --out al", "lightning, timm", _ALL
    ),
    "demo": Case("demo", "lightning, timm, sklearn.svm"),
}
_SIZELESS = ("--help", "info", "demo")


def seconds(command: list[object], folder: Path) -> float:
    start = time.perf_counter()
    done = subprocess.run(list(map(str, command)), cwd=folder, capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(f"{command}\n{done.stderr}")
    return time.perf_counter() - start


def floor(case: Case, folder: Path, names: dict[str, str]) -> float:
    import pandas as pd

    lines = [f"import {case.libraries}"]
    if case.reads.endswith(".csv"):
        lines.append(f"import pandas; pandas.read_csv({case.reads!r})")
    elif case.reads:
        paths = pd.read_csv(folder / "c/images.csv").query(case.reads.format(**names)).path.tolist()
        lines.append("import pydicom; from pydicom.pixels import apply_voi_lut")
        lines.append(f"for file in map(pydicom.dcmread, {paths}): apply_voi_lut(file.pixel_array, file)")
    return seconds([sys.executable, "-c", "\n".join(lines)], folder)


def prepare(folder: Path, size: str) -> dict[str, str]:
    """Return what the cases' placeholders stand for."""
    import pandas as pd
    from outcomes import simulated_predictions

    if not (folder / "c/cohort.json").exists():
        folder.mkdir(parents=True, exist_ok=True)
        for arguments in (f"simulate s {STUDIES[size]}", "index s/dicom --outcomes s/outcomes.csv --out c"):
            seconds([MAMMO, *arguments.split()], folder)
    (folder / "r.toml").write_text("pairs_per_epoch = 16")
    simulated_predictions(EXAMS[size] // 3, 3, seed=5)[0].to_csv(folder / "scores.csv", index=False)
    images = pd.read_csv(folder / "c/images.csv").query("view == 'CC'")
    name = images.patient_id.value_counts().idxmax()
    left, right, later = images[images.patient_id == name].path[:3]
    return {
        "study": STUDIES[size],
        "left": left,
        "right": right,
        "later": later,
        "name": name,
        "woman": f"s/dicom/{name}",
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--commands", nargs="+", choices=CASES, default=list(CASES), metavar="NAME")
    parser.add_argument("--sizes", nargs="+", choices=STUDIES, default=list(STUDIES))
    parser.add_argument("--keep", type=Path, help="a folder in which to keep the studies and models")
    args = parser.parse_args()
    print(f"| Command | {' | '.join(f'{size}, s | Floor | Ratio' for size in args.sizes)} |")
    print("| --- " * (1 + 3 * len(args.sizes)) + "|")
    with TemporaryDirectory() as scratch:
        folders = {size: (args.keep or Path(scratch)).resolve() / size for size in args.sizes}
        names = {size: prepare(folder, size) for size, folder in folders.items()}
        for name in args.commands:
            cells = []
            for size, folder in list(folders.items())[: 1 if name in _SIZELESS else None]:
                for cache in ("c/cache", "indexed", "al", "mammo-demo"):
                    shutil.rmtree(folder / cache, ignore_errors=True)
                ours = seconds([MAMMO, *CASES[name].arguments.format(**names[size]).split()], folder)
                least = floor(CASES[name], folder, names[size])
                cells.append(f"{ours:.2f} | {least:.2f} | {ours / least:.1f}")
            print(f"| `{name}` | {' | '.join(cells)} |" + " | | |" * (len(folders) - len(cells)), flush=True)


if __name__ == "__main__":
    main()

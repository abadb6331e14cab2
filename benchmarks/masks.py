"""How well the masks agree with published labels, and how many planted faults the review flags."""

import os
from pathlib import Path

import cv2
import numpy as np

from mammo_io import Mammogram, breast_mask, pectoral_mask, read
from mammo_io.image.doubts import DOUBTFUL, pixel_doubts
from mammo_io.image.mask import Outline

FAULTS = {
    "none": lambda pixels: pixels,
    "upside down": np.flipud,
    "inverted": np.invert,
    "sideways": np.transpose,
    "two bits too dark": lambda pixels: pixels >> 2,
}


def dice(a: np.ndarray, b: np.ndarray) -> float:
    return 2 * (a & b).sum() / (a.sum() + b.sum())


def main() -> None:
    data = Path(os.environ["MAMMO_TEST_DATA"]) / "data"
    films = [read(path) for path in sorted(data.glob("masks/*MLO.png"))]
    labels = [cv2.imread(film.path.with_stem(f"{film.path.stem}_labels"), 0) for film in films]
    digital = sorted(data.glob("pairs/*/*_mask.png"))
    scores = {
        "Breast, DDSM films": [dice(breast_mask(f), k > 96) for f, k in zip(films, labels, strict=True)],
        "Muscle, DDSM films": [dice(pectoral_mask(f), k > 224) for f, k in zip(films, labels, strict=True)],
        "Breast, INbreast": [
            dice(breast_mask(read(str(p).replace("_mask", ""))), cv2.imread(p, 0) > 0) for p in digital
        ],
    }
    print("| Mask | Images | Mean Dice | Lowest |\n| --- | --- | --- | --- |")
    for name, values in scores.items():
        print(f"| {name} | {len(values)} | {np.mean(values):.3f} | {min(values):.3f} |")
    films += map(read, sorted(data.glob("mias/images/*")))
    print(f"\n| Planted fault | Doubtful, of {len(films)} |\n| --- | --- |")
    for name, plant in FAULTS.items():
        doubts = [pixel_doubts(Outline.of(Mammogram(plant(film.pixels).copy())), "MLO") for film in films]
        print(f"| {name} | {sum(max(found.values()) >= DOUBTFUL for found in doubts)} |")


if __name__ == "__main__":
    main()

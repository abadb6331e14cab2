"""The real mammograms with radiologists' labels, as one table, and ways to disturb an image.

`MAMMO_TEST_DATA` has mini-MIAS and the outlined DDSM films. `MAMMO_DIGITAL_DATA` has ``inbreast/`` and
``rsna/``; docs/benchmarks.md gives their layout.
"""

import os
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pandas as pd

from mammo_io import read

WHITE_MACHINES = (29, 210)  # Their files in the RSNA copy have a white background.


def _curve(function):
    table = (65535 * function(np.arange(65536) / 65535).clip(0, 1)).round().astype(np.uint16)
    return lambda pixels: table[pixels]


DISTURBANCES = {
    "gain 0.8": _curve(lambda values: 0.8 * values),
    "gain 1.2": _curve(lambda values: 1.2 * values),
    "gamma 0.8": _curve(lambda values: values**0.8),
    "gamma 1.25": _curve(lambda values: values**1.25),
    "half the resolution": lambda pixels: cv2.resize(
        pixels, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA
    ),
}


def digital_folder():
    return Path(os.environ["MAMMO_DIGITAL_DATA"])


def _listed(folder, labels):
    text = {"patient_id": str}
    table = pd.read_csv(folder / "manifest.csv", dtype=text).merge(pd.read_csv(folder / labels, dtype=text))
    return table.assign(path=[str(folder / path) for path in table.path])


def real_images():
    """Return a row for each image. ``grade`` counts from 0, and ``labels`` is a file of outlined tissue."""
    films = Path(os.environ["MAMMO_TEST_DATA"]) / "data"
    inbreast = _listed(digital_folder() / "inbreast", "labels.csv")
    inbreast["grade"] = pd.to_numeric(inbreast.acr_density, errors="coerce") - 1
    mias = _listed(films / "mias", "outcomes.csv")
    mias["grade"] = mias.density.map({"F": 0, "G": 1, "D": 2})
    rsna = pd.read_csv(digital_folder() / "rsna/train.csv", dtype={"patient_id": str, "image_id": str})
    rsna["path"] = f"{digital_folder()}/rsna/train_images/" + rsna.patient_id + "/" + rsna.image_id + ".jpg"
    rsna["grade"] = rsna.density.map({"A": 0, "B": 1, "C": 2, "D": 3})
    ddsm = pd.DataFrame({"path": sorted(map(str, films.glob("masks/*MLO.png"))), "view": "MLO"})
    ddsm["labels"] = ddsm.path.str.replace(".png", "_labels.png")
    ddsm["patient_id"] = ddsm.index.astype(str)

    sources = {"INbreast": inbreast, "RSNA": rsna, "mini-MIAS": mias, "DDSM": ddsm}
    table = pd.concat([rows.assign(source=name) for name, rows in sources.items()], ignore_index=True)
    table["woman"] = table.source + " " + table.patient_id
    table["exam"] = table.woman + " " + table.exam_date.fillna("")
    table["disturbance"] = ""
    return table


def with_disturbed_copies(images, every):
    """Add each disturbance of one RSNA image in ``every``, and of every other image of the smaller sets."""
    is_rsna = images.source == "RSNA"
    chosen = pd.concat([images[is_rsna][::every], images[~is_rsna][::2]])
    copies = [chosen.assign(disturbance=name) for name in DISTURBANCES]
    return pd.concat([images, *copies], ignore_index=True)


def open_image(row):
    image = replace(read(row.path), view=row.view)
    return replace(image, pixels=DISTURBANCES[row.disturbance](image.pixels)) if row.disturbance else image


def outlined_tissue(row):
    """Return a DDSM film's dense tissue as a mask, and its percentage of the breast without the muscle."""
    labels = cv2.imread(row.labels, cv2.IMREAD_GRAYSCALE)
    dense = labels == 192
    return dense, 100 * dense.sum() / (dense | (labels == 128)).sum()

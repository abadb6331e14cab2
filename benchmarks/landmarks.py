"""A MammoRegNet's landmark error on real pairs: the mean distance in source pixels."""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from mammo_io import read
from mammo_register import register

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("model", type=Path, help="from `mammo train regnet`")
parser.add_argument("pairs", type=Path, nargs="+", help="folders of current.png, prior.png and landmarks.csv")
args = parser.parse_args()

print("| Pair | Landmarks | Unaligned | Canvas alone | With the network | Folded |\n" + "| --- " * 6 + "|")
for pair in args.pairs:
    landmarks = pd.read_csv(pair / "landmarks.csv")
    points, truth = landmarks[["y", "x"]].to_numpy(), landmarks[["true_prior_y", "true_prior_x"]].to_numpy()
    registration = register(read(pair / "current.png"), read(pair / "prior.png"), args.model)
    canvas_alone = replace(registration.transform, displacement=0 * registration.transform.displacement)
    found = np.array([points, canvas_alone.map_points(points), registration.map_points(points)])
    errors = " | ".join(f"{error:.0f}" for error in np.linalg.norm(found - truth, axis=2).mean(axis=1))
    print(f"| {pair.name} | {len(points)} | {errors} | {registration.quality['folded_percent']:.2f}% |")

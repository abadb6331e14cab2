"""All four texture families beside a peer, on one thread. `make bench` builds the environment."""

import argparse
import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path

os.environ.update(NUMBA_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", PICTOLOGICS_DISABLE_WARMUP="1")

import cv2
import numpy as np
import texture_peers
from timing import median_seconds, print_comparison

from mammo_kernels.texture import texture_features

IMAGES = ["digital/pair-16bit/L-CC.png", "pairs/a-mlo/current.png"]


def quantised(image: np.ndarray, n_levels: int) -> np.ndarray:
    """Return levels 1..n_levels where the image is above 0."""
    return np.ceil(image / image.max() * n_levels).astype(np.uint16)


def cases(data: Path) -> Iterator[tuple[str, np.ndarray, int]]:
    for name in IMAGES:
        full = cv2.imdecode(np.fromfile(data / name, np.uint8), cv2.IMREAD_UNCHANGED)
        for image in (full, cv2.resize(full, (512, 1024), interpolation=cv2.INTER_AREA)):
            for n_levels in (32, 256):
                label = f"{8 * full.itemsize}-bit, {image.shape[0]}×{image.shape[1]}, {n_levels} levels"
                yield label, quantised(image, n_levels), n_levels


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tiny", action="store_true", help="only check that it runs, without the peer")
    parser.add_argument("--peer", choices=["pictologics", "pyradiomics"], default="pictologics")
    options = parser.parse_args()
    if options.tiny:
        noise = quantised(np.random.default_rng(0).integers(0, 256, (24, 16)), 8)
        median_seconds([partial(texture_features, noise, 8)], rounds=1)
        print("texture benchmark runs; features compared with the peer:", *texture_peers.CHECKED)
        return
    if "MAMMO_TEST_DATA" not in os.environ:
        print("skipped: the texture benchmark needs real mammograms; set MAMMO_TEST_DATA")
        return
    rows = []
    for label, levels, n_levels in cases(Path(os.environ["MAMMO_TEST_DATA"]) / "data"):
        ours, peer = (
            partial(texture_features, levels, n_levels),
            getattr(texture_peers, options.peer)(levels, n_levels),
        )
        # PyRadiomics counts levels from the lowest that occurs, which none of these four depends on.
        np.testing.assert_allclose([ours()[name] for name in texture_peers.CHECKED], peer(), rtol=1e-6)
        rows.append((label, *median_seconds([ours, peer], rounds=9 if options.peer == "pictologics" else 3)))
    print_comparison(options.peer, rows)


if __name__ == "__main__":
    main()

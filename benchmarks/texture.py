"""All four texture families beside pictologics, on one thread. `make bench` builds the environment."""

import argparse
import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path

os.environ.update(NUMBA_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", PICTOLOGICS_DISABLE_WARMUP="1")

import cv2
import numpy as np
from timing import median_seconds, print_comparison

from mammo_kernels.texture import texture_features

IMAGES = ["digital/pair-16bit/L-CC.png", "pairs/a-mlo/current.png"]
# One feature of each family, under our name and the peer's.
SAME_FEATURE = {
    "glcm_contrast": "contrast_ACUI",
    "glrlm_sre": "short_runs_emphasis_22OV",
    "glszm_lze": "large_zone_emphasis_48P8",
    "ngtdm_complexity": "complexity_HDEZ",
}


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
    if parser.parse_args().tiny:
        noise = quantised(np.random.default_rng(0).integers(0, 256, (24, 16)), 8)
        median_seconds([partial(texture_features, noise, 8)], rounds=1)
        print("texture benchmark runs; features compared with the peer:", *SAME_FEATURE)
        return
    if "MAMMO_TEST_DATA" not in os.environ:
        print("skipped: the texture benchmark needs real mammograms; set MAMMO_TEST_DATA")
        return
    from pictologics.features.texture import calculate_all_texture_features

    families = ["glcm", "glrlm", "glszm", "ngtdm"]
    rows = []
    for label, levels, n_levels in cases(Path(os.environ["MAMMO_TEST_DATA"]) / "data"):
        ours = partial(texture_features, levels, n_levels)
        mask = (levels > 0).astype(np.uint8)
        peer = partial(calculate_all_texture_features, levels[None], mask[None], n_levels, families=families)
        our_values, peer_values = ours(), peer()
        for our_name, peer_name in SAME_FEATURE.items():
            np.testing.assert_allclose(our_values[our_name], peer_values[peer_name], rtol=1e-6)
        our_time, peer_time = median_seconds([ours, peer], rounds=9)
        rows.append((label, our_time, peer_time))
    print_comparison("pictologics", rows)


if __name__ == "__main__":
    main()

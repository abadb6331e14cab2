"""The direction among an encoder's features in which a mass differs from ordinary tissue.

It is learned from masses that are drawn into training images, so it needs no outcome and no outline.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression
from torch import Tensor

from mammo_io.cohort import Cohort, Painting, canvas_pairs
from mammo_io.parallel import Work
from mammo_io.storage import ArrayProducer, Key
from mammo_register.networks import canvas_to_tensor
from mammo_risk.deep.cached_maps import encode_canvas, encoder_identity, ready_for_threads
from mammo_risk.deep.nn.encoder import Encoder, tissue_cells, tissue_shares
from mammo_risk.deep.planting import plant_masses

MOST_IMAGES = 160
_ORDINARY_CELLS = 250  # The most that are kept of each image.
_MASS_SHARE = 0.35  # A cell with this much of a core is a mass. With large cells, the fullest one is.
_HALO_SHARE = 0.1
_INVERSE_PENALTY = 0.001  # A strong penalty, since real masses differ from ours in their details.


class _Image(NamedTuple):
    """A canvas, and the seed of the masses that it gets."""

    painting: Painting
    seed: tuple[int, ...]


def _examples(encoder: Encoder, image: _Image) -> np.ndarray:
    """Return a record of ``features`` and ``is_mass`` for each cell of a mass, and for some ordinary ones."""
    rng = np.random.default_rng(image.seed)
    planted = plant_masses(canvas_to_tensor(image.painting.pixels()).numpy(), rng)
    features, tissue = encode_canvas(encoder, torch.from_numpy(planted.canvas))
    marks = torch.from_numpy(np.stack([planted.core, planted.halo]))
    core, halo = tissue_shares(marks, (tissue.shape[2], tissue.shape[3]))
    is_tissue = tissue_cells(tissue[0, 0])
    is_mass = is_tissue & (core > 0) & (core >= core.max().clamp(max=_MASS_SHARE))
    is_ordinary = is_tissue & ~is_mass & (halo <= _HALO_SHARE)

    masses = np.flatnonzero(is_mass)
    ordinary = rng.permutation(np.flatnonzero(is_ordinary))[:_ORDINARY_CELLS]
    cells = np.r_[masses, ordinary]
    examples = np.zeros(len(cells), [("features", np.float32, encoder.width), ("is_mass", bool)])
    examples["features"] = features[0].flatten(1).T[cells]
    examples["is_mass"][: len(masses)] = True
    return examples


def _key(identity: str, image: _Image) -> Key:
    return [identity, image.painting.identity, image.seed]


def _chosen_images(train: Cohort, encoder: Encoder, seed: int) -> list[_Image]:
    """Return up to `MOST_IMAGES` canvases, chosen by their pixels, so that overlapping cohorts share most."""
    pairs = canvas_pairs(train, encoder.settings.canvas, priors=0)
    chosen = pairs.table.sort_values("pixel_digest", kind="stable").head(MOST_IMAGES)
    images = []
    for row, digest in chosen.pixel_digest.items():
        painting = pairs.stored[row].painting()
        # A cohort of the first format has no digests.
        own_seed = int(digest, 16) if digest else row
        images.append(_Image(painting, (seed, own_seed)))
    return images


def fit_finder(train: Cohort, encoder: Encoder, seed: int) -> Tensor:
    """Return ``(C,)`` weights that score a cell's features higher the more they resemble a mass.

    In ordinary tissue that score has an SD of 1. The weights are 0 if the cells are too coarse to tell the
    two apart, and pooling by them is then a mean.

    Args:
        train: The training women. Their outcomes play no part.
        encoder: What gives the features.
        seed: Fixes the masses.
    """
    key = partial(_key, encoder_identity(encoder))
    work = Work("Learning what a mass looks like", local=True)
    producer = ArrayProducer("planted", 1, key, partial(_examples, encoder), work)
    images = _chosen_images(train, encoder, seed)
    with ready_for_threads(encoder):
        examples = np.concatenate([array.open() for array in train.cache.results(producer, images)])
    features = examples["features"]
    is_mass = examples["is_mass"]
    if is_mass.sum() < 2 or (~is_mass).sum() < 2:
        return torch.zeros(encoder.width)

    spread = features.std(0).clip(1e-6)
    classifier = LogisticRegression(C=_INVERSE_PENALTY, max_iter=500)
    classifier.fit((features - features.mean(0)) / spread, is_mass)
    weights = classifier.coef_[0] / spread
    ordinary_spread = (features[~is_mass] @ weights).std()
    return torch.tensor(weights / max(ordinary_spread, 1e-12), dtype=torch.float32)

"""A frozen encoder's feature maps, computed once for each image and kept in the cohort's cache.

Only the cells that were encoded are kept, with a byte for each feature. Each channel of each image has its
own range, so the rounding error is under 0.2% of that.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from hashlib import sha256
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from mammo_io.cohort import CanvasPairs, Painting
from mammo_io.parallel import Work
from mammo_io.storage import ArrayProducer, Cache, CachedArray, Key
from mammo_register.networks import best_device, canvas_to_tensor, weights_of
from mammo_risk.deep.nn.encoder import Encoder, tissue_cells, tissue_shares

_LEVELS = 255
_LEAST_STEP = 1e-12
_INPUT_SETTINGS = {"encoder", "encoder_stage", "encoder_widths", "normalisation", "tissue_only"}


class FeatureMaps(NamedTuple):
    """``(N, C, h, w)`` float32 ``features``, and each cell's ``(N, 1, h, w)`` share of ``tissue``."""

    features: Tensor
    tissue: Tensor


def encoder_identity(encoder: Encoder) -> str:
    """Return text that changes with an encoder's weights, and with how it takes its input."""
    digest = sha256(encoder.settings.model_dump_json(include=_INPUT_SETTINGS).encode())
    for _, array in sorted(weights_of(encoder).items()):
        digest.update(array.tobytes())
    return digest.hexdigest()


@contextmanager
def ready_for_threads(encoder: Encoder) -> Iterator[None]:
    """Within this block an encoder is on the best device, and each thread that calls it uses one core.

    An image on each core is quicker than all cores on one image, and the result ignores how many there are.
    """
    threads = torch.get_num_threads()
    was_training = encoder.training
    encoder.to(best_device()).eval()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)
        encoder.train(was_training)


@torch.no_grad()
def encode_canvas(encoder: Encoder, canvas: Tensor) -> FeatureMaps:
    """Return the maps of one ``(H, W)`` canvas in 0..1, on the CPU. The encoder is on the best device."""
    features = encoder(canvas[None].to(best_device())).cpu()
    return FeatureMaps(features, tissue_shares(canvas[None, None], (features.shape[2], features.shape[3])))


def _packed(encoder: Encoder, painting: Painting) -> np.ndarray:
    """Return one record: the map of a painting as `_unpack_into` takes it."""
    features, shares = encode_canvas(encoder, canvas_to_tensor(painting.pixels()))
    tissue = shares[0, 0]
    is_kept = (
        tissue_cells(tissue) if encoder.settings.tissue_only else torch.ones_like(tissue, dtype=torch.bool)
    )
    kept = features[0].permute(1, 2, 0)[is_kept]
    least = kept.amin(0)
    step = ((kept.amax(0) - least) / _LEVELS).clamp(min=_LEAST_STEP)
    parts = {
        "tissue": tissue,
        "least": least,
        "step": step,
        "is_kept": is_kept,
        "levels": ((kept - least) / step).round().to(torch.uint8),
    }
    arrays = {name: part.numpy() for name, part in parts.items()}
    fields = [(name, array.dtype, array.shape) for name, array in arrays.items()]
    return np.array([tuple(arrays.values())], fields)


def _unpack_into(features: np.ndarray, record: np.ndarray) -> None:
    """Fill the kept cells of ``(h, w, C)`` zeros from a record of `_packed`."""
    values = record["levels"] * record["step"]
    values += record["least"]
    features[record["is_kept"]] = values


def read_maps(arrays: Sequence[CachedArray]) -> FeatureMaps:
    """Return the maps of N cached images of one encoder and canvas."""
    records = {array: array.open()[0] for array in set(arrays)}
    tissue = np.stack([records[array]["tissue"] for array in arrays])
    width = len(records[arrays[0]]["least"])
    features = np.zeros((*tissue.shape, width), np.float32)
    for one_map, array in zip(features, arrays, strict=True):
        _unpack_into(one_map, records[array])
    return FeatureMaps(torch.from_numpy(features).permute(0, 3, 1, 2), torch.from_numpy(tissue)[:, None])


def _key(identity: str, painting: Painting) -> Key:
    return [identity, painting.identity]


class CachedMaps:
    """The maps of the images in each row of ``pairs.table``. Those that the cache lacks are computed now.

    Each image is encoded once, at the scale of its own exam. So a prior's map may be at a slightly larger
    scale than its pair's canvas, which `fields_to_maps` allows for.

    Args:
        cache: The cohort's.
        pairs: The canvases.
        encoder: What encodes them.
        with_priors: Whether the priors are wanted too.

    Attributes:
        current: Where each row's current image is in the cache.
        prior: The same for its prior. Without priors, it is ``current``.
    """

    def __init__(self, cache: Cache, pairs: CanvasPairs, encoder: Encoder, *, with_priors: bool) -> None:
        self._pairs = pairs
        current = [pair.painting() for pair in pairs.stored]
        prior = [pair.of_prior.painting() for pair in pairs.stored] if with_priors else current
        distinct = list(dict.fromkeys(current + prior))
        key = partial(_key, encoder_identity(encoder))
        producer = ArrayProducer("maps", 1, key, partial(_packed, encoder), Work("Encoding", local=True))
        with ready_for_threads(encoder):
            array_of = dict(zip(distinct, cache.results(producer, distinct), strict=True))
        self.current = [array_of[painting] for painting in current]
        self.prior = [array_of[painting] for painting in prior]

    def of_rows(self, rows: np.ndarray) -> tuple[FeatureMaps, FeatureMaps]:
        """Return the current images' maps and the priors'. If no row has a prior, they are one object."""
        current = [self.current[row] for row in rows]
        prior = [self.prior[row] for row in rows]
        current_maps = read_maps(current)
        return current_maps, current_maps if prior == current else read_maps(prior)

    def fields_to_maps(self, fields: Tensor, rows: np.ndarray) -> Tensor:
        """Turn the rows' ``(N, 2, h, w)`` fields, which point into a pair's prior, to point into its map."""
        zoom = np.divide(fields.shape[2:], self._pairs.canvas.shape)
        places = np.indices(fields.shape[2:]).transpose(1, 2, 0)
        converted = fields.clone()
        for field, row in zip(converted, rows, strict=True):
            pair = self._pairs.stored[row]
            _, in_pair = pair.geometries()
            encoded, _ = pair.of_prior.geometries()
            if np.array_equal(in_pair.scale, encoded.scale):
                continue
            in_source = in_pair.on_resized_canvas(zoom).to_source(places + field.permute(1, 2, 0).numpy())
            in_map = encoded.on_resized_canvas(zoom).to_canvas(in_source)
            field.copy_(torch.from_numpy(in_map - places).permute(2, 0, 1))
        return converted

"""A vector for each image, from any encoder."""

from collections.abc import Sequence
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

from mammo_io import InputError, Mammogram, fit_on_canvas, read
from mammo_io.cohort import AnySource, Cohort, IndexSettings, canvas_pairs, open_source
from mammo_io.image import is_image
from mammo_io.models import MODEL_FOLDER
from mammo_io.storage import new_file
from mammo_io.tables import write_table
from mammo_register.networks import canvas_to_tensor
from mammo_risk.deep.cached_maps import CachedMaps, FeatureMaps, encode_canvas, read_maps, ready_for_threads
from mammo_risk.deep.encoders import load_encoder
from mammo_risk.deep.model import RiskModel
from mammo_risk.deep.nn.encoder import Encoder, tissue_cells
from mammo_risk.deep.nn.maps import tissue_mean
from mammo_risk.deep.settings import PRESETS

__all__ = ["check_embedding_file", "embed", "write_embeddings"]

_IDENTIFIERS = ["patient_id", "exam_id", "laterality", "view"]
_FEATURE = "feature_"


def _encoder(name: str | Path | None, weights_file: str | Path | None) -> Encoder:
    """Return a model folder's encoder as that model uses it, or any other as the ``frozen`` preset would."""
    if name and not weights_file and MODEL_FOLDER.is_at(name):
        return RiskModel.load(name).network.encoder
    settings = PRESETS["frozen"]
    if name:
        settings = settings.replace(encoder=str(name))
    return load_encoder(settings, weights_file).encoder


def _vector(maps: FeatureMaps) -> np.ndarray:
    """Return ``(C,)``: the mean of one image's features over its tissue."""
    return tissue_mean(maps.features, tissue_cells(maps.tissue).float())[0].numpy()


def _table(identifiers: pd.DataFrame, vectors: np.ndarray) -> pd.DataFrame:
    columns = [f"{_FEATURE}{number}" for number in range(vectors.shape[1])]
    return pd.concat([identifiers, pd.DataFrame(vectors, columns=columns, copy=False)], axis=1)


def _of_one_image(image: Mammogram, encoder: Encoder) -> pd.DataFrame:
    [(pixels, _)] = fit_on_canvas([image], encoder.settings.canvas)
    with ready_for_threads(encoder):
        vector = _vector(encode_canvas(encoder, canvas_to_tensor(pixels)))
    identifiers = pd.DataFrame([{name: getattr(image, name) or "" for name in _IDENTIFIERS}])
    return _table(identifiers, vector[None])


def _of_cohort(cohort: Cohort, encoder: Encoder) -> pd.DataFrame:
    """Return the table of `embed`, with each image's absolute path in ``files``."""
    pairs = canvas_pairs(cohort, encoder.settings.canvas, priors=0)
    cached = CachedMaps(cohort.cache, pairs, encoder, with_priors=False)
    vectors = np.empty((len(pairs), encoder.width), np.float32)
    for row, array in enumerate(cached.current):
        vectors[row] = _vector(read_maps([array]))
    return _table(pairs.table[_IDENTIFIERS].assign(files=pairs.table.path), vectors)


@torch.no_grad()
def embed(
    source: AnySource | Mammogram,
    encoder: str | Path | None = None,
    *,
    encoder_weights: str | Path | None = None,
    cache: str | Path | None = None,
    scratch_in: str | Path | None = None,
    **reading: Any,
) -> pd.DataFrame:
    """Return a vector for each image: the mean of an encoder's features over the breast.

    Args:
        source: A cohort or its folder, a folder of DICOMs, a manifest, a list of `Mammogram`s, or one image.
        encoder: As in `RiskSettings`. By default that of the ``frozen`` preset, whose canvas and brightness
            any other gets too. One from a model's folder gets that model's.
        encoder_weights: A safetensors file, instead of a download.
        cache: As for `open_source`. A cohort keeps the maps, and training with that encoder uses them.
        scratch_in: As for `open_source`.
        **reading: Any of `IndexSettings`, for new images: such as ``columns`` or ``kind``.

    Returns:
        ``patient_id``, ``exam_id``, ``laterality``, ``view``, for a `Cohort` or new files ``files`` as in
        `Model.predict`, and then ``feature_0``, ``feature_1`` and so on, as float32.
    """
    loaded = _encoder(encoder, encoder_weights)
    if isinstance(source, str | Path) and is_image(source):
        source = read(source)
    if isinstance(source, Mammogram):
        return _of_one_image(source, loaded)
    settings = IndexSettings(keep_detected=True).replace(**reading)
    with open_source(source, settings, cache=cache, scratch_in=scratch_in) as opened:
        return opened.with_file_names(_of_cohort(opened.cohort, loaded))


def check_embedding_file(out: str | Path) -> None:
    """Refuse a name that `write_embeddings` cannot write to. Call it before the slow work.

    Args:
        out: It must end in ``.csv`` or ``.npz``.
    """
    if Path(out).suffix.lower() not in (".csv", ".npz"):
        raise InputError("the name must end in .csv, for pandas, or .npz, for NumPy", out)


def _as_text(column: Sequence[object]) -> np.ndarray:
    """Return an array that NumPy can load with no pickle."""
    return np.array(list(column), str)


def write_embeddings(table: pd.DataFrame, out: str | Path) -> None:
    """Save the table of `embed`.

    Args:
        table: From `embed`.
        out: A ``.csv`` file gets the table. An ``.npz`` file gets ``vectors``, which is ``(images, C)``
            float32, and an array of text for each other column.
    """
    check_embedding_file(out)
    if Path(out).suffix.lower() == ".csv":
        write_table(table, out)
        return
    is_feature = table.columns.str.startswith(_FEATURE)
    arrays: dict[str, Any] = {name: _as_text(table[name]) for name in table.columns[~is_feature]}
    content = BytesIO()
    np.savez(content, vectors=table.loc[:, is_feature].to_numpy(np.float32), **arrays)
    with new_file(out) as draft:
        draft.write_bytes(content.getbuffer())

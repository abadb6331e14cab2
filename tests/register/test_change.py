import numpy as np
import pytest
import torch
from samples import phantom

from mammo_io import Canvas, fit_on_canvas, read
from mammo_kernels.spatial import affine_warp
from mammo_register import change_map, match_outlines

SHAPE = (256, 192)
BREAST = torch.from_numpy(phantom(shape=SHAPE).pixels / np.float32(65535))


def with_spot(strength):
    y, x = np.indices(SHAPE)
    return BREAST + strength * torch.from_numpy(np.exp(-((y - 100) ** 2 + (x - 50) ** 2) / 128)).float() * (
        BREAST > 0
    )


def test_the_change_peaks_at_growth_and_follows_the_trend():
    exposed = 0.8 * with_spot(0.1) ** 1.1
    change = change_map(with_spot(0.2), torch.stack([exposed, BREAST]), [1, 2]).numpy()
    assert np.unravel_index(change.argmax(), SHAPE) == pytest.approx((100, 50), abs=2)
    assert change.max() == pytest.approx(
        change_map(with_spot(0.2), BREAST[None], [2]).numpy().max(), rel=0.03
    )
    assert change_map(BREAST, with_spot(0.2)[None], [1])[100, 50] < -0.15 < 0.15 < change.max()


def test_exposure_and_lost_tissue_are_no_change():
    cut = 0.7 * BREAST**1.1 * (torch.arange(SHAPE[1]) > 30)
    assert change_map(BREAST, cut[None], [1]).abs().max() < 0.005
    assert not change_map(BREAST, 0 * BREAST[None], [1]).any()
    with pytest.raises(ValueError, match="positive gap"):
        change_map(BREAST, cut[None], [0])


def test_outlines_give_back_a_known_map():
    moving, matrix = (BREAST > 0).float()[None], torch.tensor([[[1.2, -0.15, -20], [0, 1.1, 0.05]]])
    found = match_outlines(affine_warp(moving[None], matrix)[0], moving)
    torch.testing.assert_close(found, matrix, atol=0.02, rtol=0.01)


def test_real_breasts_overlap_better_once_their_outlines_are_matched(shared):
    files = sorted((shared / "data/mias").rglob("mdb*"))[:20]
    pairs = [
        fit_on_canvas([read(a), read(b)], Canvas(rows=128, columns=64, crop=True))
        for a, b in zip(files[::2], files[1::2], strict=True)
    ]
    left, right = (
        torch.tensor(np.array([[pixels > 0 for pixels, _ in pair] for pair in pairs])).float().unbind(1)
    )
    aligned = affine_warp(right[:, None], match_outlines(left, right), padding="border")[:, 0]
    assert (aligned - left).abs().sum() < 0.7 * (right - left).abs().sum()

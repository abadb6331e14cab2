"""Implicit alignment: each cell of the current map gathers what resembles it nearby in the prior's."""

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize, scaled_dot_product_attention

from mammo_risk.deep.nn.alignment.base import Alignment
from mammo_risk.deep.nn.maps import Maps, Tissue
from mammo_risk.deep.nn.views import Views

_REACH = 1 / 16  # Of the map's height: the SD of a cell's preference for staying near.
_PADDING = 8  # Fused attention wants queries and values of one width, a multiple of this.
_INITIAL_LOG_SHARPNESS = 3.0


class AttentionAlignment(Alignment):
    """Cross-attention between maps of ``width`` channels.

    Queries and keys share their projection, so that it prefers like tissue before any training.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.projection = nn.Linear(width, width + _PADDING, bias=False)
        self.log_sharpness = nn.Parameter(torch.tensor(_INITIAL_LOG_SHARPNESS))

    def forward(self, maps: Maps, views: Views) -> Maps:
        """Return maps with the prior gathered onto the current grid, and no `Maps.field`.

        A pair with no prior gets its current image's features and tissue.
        """
        count, width, rows, columns = maps.current.shape
        # The prior's tissue travels in the values' padding, so one pass moves it with the features.
        cover = maps.tissue.prior if maps.tissue else maps.prior.new_zeros(count, 1, rows, columns)
        gathered = self._gather(maps, padding=cover.expand(-1, _PADDING, -1, -1))

        has_prior = views.has_prior[:, None, None, None]
        prior = gathered[:, :width].where(has_prior, maps.current)
        if maps.tissue is None:
            return Maps(maps.current, prior)
        prior_tissue = gathered[:, -1:].detach().where(has_prior, maps.tissue.current)
        return Maps(maps.current, prior, Tissue(maps.tissue.current, prior_tissue))

    def _gather(self, maps: Maps, padding: Tensor) -> Tensor:
        """Return ``(N, C + 8, h, w)``: the prior's features, then ``padding``, on the current grid.

        ``padding`` is ``(N, 8, h, w)``, on the prior's grid. It is moved as the features are.
        """
        current = _as_sequence(maps.current)
        prior = _as_sequence(maps.prior)
        queries = self._directions(current, around=current)
        keys = self._directions(prior, around=current)
        values = torch.cat([prior, _as_sequence(padding)], 3)
        nearness = _nearness(maps.grid, current.device)
        sharp_queries = queries * self.log_sharpness.exp()
        gathered = scaled_dot_product_attention(sharp_queries, keys, values, attn_mask=nearness, scale=1)
        return gathered[:, 0].mT.reshape(len(gathered), -1, *maps.grid).float()

    def _directions(self, cells: Tensor, around: Tensor) -> Tensor:
        """Project ``(N, 1, cells, C)`` features to unit vectors, measured from the mean of ``around``.

        ``around`` has the same shape. The result is ``(N, 1, cells, C + 8)``.
        """
        return normalize(self.projection(cells - around.mean(2, keepdim=True)), dim=3)


def _as_sequence(features: Tensor) -> Tensor:
    """Turn ``(N, C, h, w)`` into the ``(N, 1, h * w, C)`` of attention with one head."""
    return features.flatten(2).mT[:, None]


def _nearness(grid: tuple[int, int], device: torch.device) -> Tensor:
    """Return ``(h * w, h * w)``: the log of a Gaussian of the distance between any two cells."""
    rows, columns = grid
    places = torch.cartesian_prod(torch.arange(rows, device=device), torch.arange(columns, device=device))
    distances = torch.cdist(places.float(), places.float())
    return -0.5 * (distances / (_REACH * rows)) ** 2

"""Implicit alignment: each cell of the current map gathers what resembles it nearby in the prior's."""

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize, scaled_dot_product_attention

_REACH = 1 / 16  # Of the map's height: the SD of a cell's preference for staying near.
_PADDING = 8  # Fused attention wants queries and values of one width, a multiple of this.


class CrossAttention(nn.Module):
    """Queries and keys share their projection, so that it prefers like tissue before any training."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.projection = nn.Linear(width, width + _PADDING, bias=False)
        self.log_sharpness = nn.Parameter(torch.tensor(3.0))

    def forward(self, current: Tensor, prior: Tensor, tissue: Tensor) -> tuple[Tensor, Tensor]:
        """Return the prior's ``(N, C, h, w)`` maps and ``(N, 1, h, w)`` tissue, on the current grid."""
        count, width, rows, columns = current.shape
        here, there, cover = (part.flatten(2).mT[:, None] for part in (current, prior, tissue))
        queries, keys = (
            normalize(self.projection(cells - here.mean(2, keepdim=True)), dim=3) for cells in (here, there)
        )
        places = torch.cartesian_prod(*(torch.arange(n, device=current.device) for n in (rows, columns)))
        near = -0.5 * (torch.cdist(places.float(), places.float()) / (_REACH * rows)) ** 2
        values = torch.cat([there, cover.expand(-1, -1, -1, _PADDING)], 3)
        seen = scaled_dot_product_attention(queries * self.log_sharpness.exp(), keys, values, near, scale=1)
        maps = seen[:, 0].mT.reshape(count, -1, rows, columns).float()
        return maps[:, :width], maps[:, -1:].detach()

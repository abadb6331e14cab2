"""Solving ``p + field(p) = target`` for p, by Newton's method.

A field is ``(B, 2, H, W)`` in at least float32. Points are ``(B, N, 2)`` (row, column), in its pixels.
"""

import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d

from mammo_kernels.spatial.sampling import sample_points

_NEWTON_STEPS = 40
_SOLVED_PIXELS = 1e-3
_SINGULAR_DETERMINANT = 1e-6
_CACHED_POINTS = 1 << 15  # Solved at a time on a CPU: they stay in its cache, and wait for few others.


def moved(field: Tensor, points: Tensor) -> Tensor:
    """Return ``points + field(points)``. Beyond the grid, the displacement at its edge holds."""
    return points + sample_points(field, points, padding="border").mT


def unmoved(field: Tensor, targets: Tensor) -> Tensor:
    """Return the points that `moved` takes to ``targets``, differentiable in both arguments.

    A point is NaN if it lies beside a value of the field that is not finite. Where Newton's method does not
    converge, the point is the best that it found, and nothing is raised.
    """
    with torch.no_grad():
        # The compiler cannot branch on values, so it always takes the longer way.
        has_gaps = torch.compiler.is_compiling() or not field.sum().isfinite()
        found = _solve(_without_gaps(field) if has_gaps else field, targets)
        if has_gaps:
            is_clear_of_gaps = moved(field, found).isfinite().all(2, keepdim=True)
            found = found.where(is_clear_of_gaps, torch.nan)
    if not (torch.is_grad_enabled() and (field.requires_grad or targets.requires_grad)):
        return found
    # One more step from the solution has the implicit function's gradient. Its value is left out.
    step = _newton_step(field.detach(), found, moved(field, found) - targets)
    return found - (step - step.detach())


def _without_gaps(field: Tensor) -> Tensor:
    """Replace what is not finite by the mean of its neighbours, or else of the whole field.

    The result is a new field. Each channel of each image is filled from its own values, and stays NaN if none
    is finite.
    """
    is_finite = field.isfinite()
    known = field.where(is_finite, torch.nan)
    nearby_mean = avg_pool2d(known.nan_to_num(), kernel_size=3, stride=1, padding=1)
    nearby_share = avg_pool2d(is_finite.to(field.dtype), kernel_size=3, stride=1, padding=1)
    nearby = nearby_mean / nearby_share
    filling = nearby.where(nearby.isfinite(), known.nanmean((2, 3), keepdim=True))
    return field.where(is_finite, filling)


def _solve(field: Tensor, targets: Tensor) -> Tensor:
    """Return the points that a finite field moves to ``targets``."""
    guess = _affine_guess(field, targets)
    if torch.compiler.is_compiling() or targets.is_cuda:
        return _refine(field, targets, guess)
    parts = zip(targets.split(_CACHED_POINTS, dim=1), guess.split(_CACHED_POINTS, dim=1), strict=True)
    return torch.cat([_refine(field, some_targets, some_guesses) for some_targets, some_guesses in parts], 1)


def _affine_guess(field: Tensor, targets: Tensor) -> Tensor:
    """Return the targets with the field's mean slopes and shift undone.

    Without that start, Newton's method fails on large turns.
    """
    rows, columns = field.shape[2:]
    slope_down = (field[:, :, -1] - field[:, :, 0]).mean(2) / max(rows - 1, 1)
    slope_across = (field[..., -1] - field[..., 0]).mean(2) / max(columns - 1, 1)
    identity = torch.eye(2, dtype=field.dtype, device=field.device)
    linear = torch.stack([slope_down, slope_across], 1) + identity  # It acts on points as row vectors.
    inverse = torch.linalg.pinv(linear.nan_to_num(nan=0, posinf=0, neginf=0))
    centre = field.new_tensor([rows - 1, columns - 1]) / 2
    mean_shift = field.mean((2, 3))[:, None]
    relative = targets - centre - mean_shift
    return centre + relative[..., :1] * inverse[:, :1] + relative[..., 1:] * inverse[:, 1:]


def _refine(field: Tensor, targets: Tensor, guess: Tensor) -> Tensor:
    """Return ``guess`` after Newton's method. A point's step is halved whenever it fails to come closer.

    It stops when every point is within `_SOLVED_PIXELS` along both axes, or else after `_NEWTON_STEPS`.
    """
    found = guess
    miss = moved(field, found) - targets
    step_share = torch.ones_like(found[..., :1])
    for _ in range(_NEWTON_STEPS):
        if not torch.compiler.is_compiling() and not (miss.abs() > _SOLVED_PIXELS).any():
            break
        trial = found - step_share * _newton_step(field, found, miss)
        trial_miss = moved(field, trial) - targets
        is_closer = trial_miss.square().sum(2, keepdim=True) < miss.square().sum(2, keepdim=True)
        found = torch.where(is_closer, trial, found)
        miss = torch.where(is_closer, trial_miss, miss)
        step_share = torch.where(is_closer, 1, step_share / 2)
    return found


def _newton_step(field: Tensor, points: Tensor, miss: Tensor) -> Tensor:
    """Return J⁻¹ miss, ``(B, N, 2)``, with the exact Jacobian J of `moved`; where J is singular, the miss.

    J is taken at ``points``. ``miss`` is ``moved(field, points) - targets``, so the step is to be subtracted.
    """

    def moved_from(row: Tensor, column: Tensor) -> Tensor:
        """Return `moved` of the points that have these ``(B, N)`` coordinates."""
        return moved(field, torch.stack([row, column], 1).mT)

    # Within a cell the map is linear along each axis, so its slope is the difference between the cell's ends.
    row, column = points.unbind(2)
    top = row.floor()
    left = column.floor()
    # y is along rows and x along columns: `xy` is the change of the moved column from row to row.
    yy, xy = (moved_from(top + 1, column) - moved_from(top, column)).unbind(2)
    yx, xx = (moved_from(row, left + 1) - moved_from(row, left)).unbind(2)
    determinant = (yy * xx - yx * xy)[:, None]
    is_regular = determinant.abs() > _SINGULAR_DETERMINANT
    miss_y, miss_x = miss.unbind(2)
    scaled_step = torch.stack([xx * miss_y - yx * miss_x, yy * miss_x - xy * miss_y], 1)
    step = scaled_step / torch.where(is_regular, determinant, 1)
    return torch.where(is_regular, step, miss.mT).mT

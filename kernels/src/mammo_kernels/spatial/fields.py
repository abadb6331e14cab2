"""Building, resizing, composing and inverting displacement fields."""

import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d, interpolate

from mammo_kernels.spatial.checks import (
    check_displacement,
    check_sides,
    check_tensors,
    matrix_change,
    positions_dtype,
)
from mammo_kernels.spatial.reference import affine_shifts
from mammo_kernels.spatial.sampling import sample_points, warp

_NEWTON_STEPS = 40
_SOLVED_PIXELS = 1e-3
_CACHED_POINTS = 1 << 15  # Solved at a time on a CPU: they stay in its cache, and wait for few others.


def affine_displacement(matrix: Tensor, shape: tuple[int, int]) -> Tensor:
    """Return the ``(B, 2, H, W)`` displacement with which `warp` does what `affine_warp` does."""
    check_sides(shape)
    return affine_shifts(matrix_change(matrix), *shape)


def resize_displacement(displacement: Tensor, shape: tuple[int, int]) -> Tensor:
    """Return the same deformation on a grid of ``shape``, in that grid's pixels.

    Pixels are areas, as when an image is resized. Shrinking averages, so that no small patch is missed.
    """
    check_displacement(displacement)
    check_sides(shape)
    field, (rows, columns) = displacement.to(positions_dtype(displacement)), displacement.shape[2:]
    if (rows, columns) == tuple(shape):
        return field
    if rows > shape[0] or columns > shape[1]:
        field = interpolate(field, (min(rows, shape[0]), min(columns, shape[1])), mode="area")
    field = torch.stack([field[:, 0] * (shape[0] / rows), field[:, 1] * (shape[1] / columns)], 1)
    if field.shape[2:] == tuple(shape):
        return field
    return interpolate(field, shape, mode="bilinear")


def compose_displacements(first: Tensor, second: Tensor) -> Tensor:
    """Return the one field that warps an image as ``first`` and then ``second`` do."""
    check_displacement(first)
    return second + warp(first.to(positions_dtype(first)), second, padding="border")


def map_points(displacement: Tensor, points: Tensor, *, inverse: bool = False) -> Tensor:
    """Return ``p + displacement(p)`` for ``(B, N, 2)`` (row, column) points of the fixed image.

    Beyond the grid, the displacement at its edge holds. With ``inverse`` the points are the moving image's,
    and are solved for to 0.001 pixels. Where a field folds there may be several answers, or only a near one.
    A point that lies beside a NaN of the field becomes NaN.
    """
    check_displacement(displacement)
    check_tensors(points=points)
    field = displacement.to(positions_dtype(displacement, points))
    if not inverse:
        return _moved(field, points)
    with torch.no_grad():
        has_gaps = torch.compiler.is_compiling() or not field.sum().isfinite()
        whole = _without_gaps(field) if has_gaps else field
        guess = _affine_guess(whole, points)
        if torch.compiler.is_compiling() or points.is_cuda:
            found = _solve(whole, points, guess)
        else:
            parts = zip(points.split(_CACHED_POINTS, 1), guess.split(_CACHED_POINTS, 1), strict=True)
            found = torch.cat([_solve(whole, *part) for part in parts], 1)
        if has_gaps:
            found = found.where(_moved(field, found).isfinite().all(2, keepdim=True), torch.nan)
    if not (torch.is_grad_enabled() and (field.requires_grad or points.requires_grad)):
        return found
    # One more step from the solution has the implicit function's gradient. Its value is left out.
    step = _newton_step(field.detach(), found, _moved(field, found) - points)
    return found - (step - step.detach())


def invert_displacement(displacement: Tensor) -> Tensor:
    """Return the field that undoes this one: `map_points` with ``inverse``, at every pixel."""
    check_displacement(displacement)
    pixels = _pixels(displacement.to(positions_dtype(displacement)))
    return (map_points(displacement, pixels, inverse=True) - pixels).mT.reshape(displacement.shape)


def _pixels(field: Tensor) -> Tensor:
    axes = (torch.arange(size, dtype=field.dtype, device=field.device) for size in field.shape[2:])
    return torch.stack(torch.meshgrid(*axes, indexing="ij")).flatten(1).T.expand(len(field), -1, -1)


def _without_gaps(field: Tensor) -> Tensor:
    """Replace what is not finite by the mean of its neighbours, or else of the whole field."""
    is_finite = field.isfinite()
    known = field.where(is_finite, torch.nan)
    nearby = avg_pool2d(known.nan_to_num(), 3, 1, 1) / avg_pool2d(is_finite.to(field.dtype), 3, 1, 1)
    filling = nearby.where(nearby.isfinite(), known.nanmean((2, 3), keepdim=True))
    return field.where(is_finite, filling)


def _moved(field: Tensor, points: Tensor) -> Tensor:
    return points + sample_points(field, points, padding="border").mT


def _newton_step(field: Tensor, points: Tensor, miss: Tensor) -> Tensor:
    """Return J⁻¹ miss, with the exact Jacobian J of the interpolated map. Where J is singular, the miss."""
    y, x = points.unbind(2)
    columns: list[Tensor] = []
    for low, high in (((y.floor(), x), (y.floor() + 1, x)), ((y, x.floor()), (y, x.floor() + 1))):
        before, after = (_moved(field, torch.stack(end, 1).mT) for end in (low, high))
        columns += (after - before).unbind(2)
    yy, xy, yx, xx = columns
    determinant = yy * xx - yx * xy
    regular = determinant.abs() > 1e-6
    step = torch.stack([xx * miss[..., 0] - yx * miss[..., 1], yy * miss[..., 1] - xy * miss[..., 0]], 1)
    return torch.where(regular[:, None], step / torch.where(regular, determinant, 1)[:, None], miss.mT).mT


def _affine_guess(field: Tensor, targets: Tensor) -> Tensor:
    """Undo the field's mean slopes and shift. Without that, Newton's method fails on large turns."""
    rows, columns = field.shape[2:]
    slopes = (
        (field[:, :, -1] - field[:, :, 0]).mean(2) / max(rows - 1, 1),
        (field[..., -1] - field[..., 0]).mean(2) / max(columns - 1, 1),
    )
    linear = torch.stack(slopes, 1) + torch.eye(2, dtype=field.dtype, device=field.device)
    centre = field.new_tensor([rows - 1, columns - 1]) / 2
    undone = torch.linalg.pinv(linear.nan_to_num(0, 0, 0))
    relative = targets - centre - field.mean((2, 3))[:, None]
    return centre + relative[..., :1] * undone[:, :1] + relative[..., 1:] * undone[:, 1:]


def _solve(field: Tensor, targets: Tensor, found: Tensor) -> Tensor:
    """Newton's method, from ``found``. A point's step is halved whenever it fails to come closer."""
    miss, reach = _moved(field, found) - targets, torch.ones_like(found[..., :1])
    for _ in range(_NEWTON_STEPS):
        if not torch.compiler.is_compiling() and not (miss.abs() > _SOLVED_PIXELS).any():
            break
        trial = found - reach * _newton_step(field, found, miss)
        trial_miss = _moved(field, trial) - targets
        closer = trial_miss.square().sum(2, keepdim=True) < miss.square().sum(2, keepdim=True)
        found, miss = torch.where(closer, trial, found), torch.where(closer, trial_miss, miss)
        reach = torch.where(closer, 1, reach / 2)
    return found

"""The map from the current file's pixels to the prior file's."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import torch
from numpy.typing import ArrayLike

from mammo_io import Geometry, InputError
from mammo_kernels.spatial import affine_warp, map_points

FORMAT_VERSION = 1


def grid_diagonal(shape: tuple[int, ...]) -> np.ndarray:
    """Return the ``(max(shape), 2)`` points (0, 0), (1, 1), … of a grid's diagonal.

    A `Geometry` maps rows and columns separately, so mapping these few points maps the whole grid.
    """
    indices = np.arange(max(shape))
    return np.column_stack([indices, indices])


def _write_metaimage(path: Path, shifts: np.ndarray, step: np.ndarray, first: np.ndarray) -> None:
    """Write a displacement field as ITK reads it, with x before y.

    Args:
        path: The ``.mha`` file.
        shifts: ``(2, h, w)``, channel 0 along rows, in the unit of ``step`` and ``first``.
        step: The (row, column) distance from one of its points to the next.
        first: The (row, column) of its first point.
    """
    _, rows, columns = shifts.shape
    header = {
        "ObjectType": "Image",
        "NDims": 2,
        "DimSize": f"{columns} {rows}",
        "Offset": f"{first[1]} {first[0]}",
        "ElementSpacing": f"{step[1]} {step[0]}",
        "BinaryDataByteOrderMSB": False,
        "ElementNumberOfChannels": 2,
        "ElementType": "MET_DOUBLE",
        "ElementDataFile": "LOCAL",
    }
    text = "".join(f"{key} = {value}\n" for key, value in header.items())
    down, across = shifts
    vectors = np.dstack([across, down]).astype("<f8")
    path.write_bytes(text.encode() + vectors.tobytes())


@dataclass(frozen=True, eq=False)
class Transform:
    """The map from the current file's pixels to the prior file's.

    A point is put on the canvas, displaced there, and taken from the canvas to the prior file. Beyond the
    canvas, the displacement at its edge holds.

    Examples:
        The prior has twice the resolution, and its tissue lies one canvas pixel lower:

        >>> displacement = np.zeros((2, 8, 8), np.float32)
        >>> displacement[0] = 1
        >>> current = Geometry(scale=np.ones(2), shift=np.zeros(2))
        >>> prior = Geometry(scale=np.full(2, 0.5), shift=np.zeros(2))
        >>> Transform(displacement, current, prior).map_points([[2, 5]])
        array([[ 6., 10.]])

    Attributes:
        displacement: ``(2, H, W)`` in canvas pixels, channel 0 along rows.
        current: Where the current file lies on the canvas.
        prior: The same for the prior.
    """

    displacement: np.ndarray
    current: Geometry
    prior: Geometry

    def map_points(self, points: ArrayLike, *, inverse: bool = False) -> np.ndarray:
        """Return where points of the current file lie in the prior file, as ``(N, 2)`` (row, column).

        Args:
            points: ``(N, 2)`` (row, column) in the file's pixels; (0, 0) is the centre of the first.
            inverse: Go from the prior file to the current one instead.
        """
        points = np.asarray(points, float)
        if points.ndim != 2 or points.shape[1] != 2:
            raise ValueError(f"points must be (N, 2), got {points.shape}")
        start = self.prior if inverse else self.current
        end = self.current if inverse else self.prior
        on_canvas = torch.from_numpy(start.to_canvas(points))
        moved = map_points(torch.tensor(self.displacement)[None], on_canvas[None], inverse=inverse)
        return end.to_source(moved[0].numpy())

    def _map_grid(self, grid: Geometry, shape: tuple[int, ...]) -> np.ndarray:
        """Return ``(2, *shape)`` float32: the row and column in the prior file of each point of a grid.

        It is `map_points`, made quick for millions of points. ``grid`` says where they lie on the canvas.
        """
        rows, columns = shape
        in_prior_pixels = self.displacement / self.prior.scale[:, None, None]
        grid_to_canvas = np.column_stack([np.diag(grid.scale), grid.shift])
        places = affine_warp(
            torch.tensor(in_prior_pixels, dtype=torch.float32)[None],
            torch.tensor(grid_to_canvas, dtype=torch.float32)[None],
            (rows, columns),
            padding="border",
        )[0].numpy()

        # Those are the shifts. Add where each point would lie without them.
        unmoved = self.prior.to_source(grid.to_canvas(grid_diagonal(shape))).astype(np.float32)
        places[0] += unmoved[:rows, 0, None]
        places[1] += unmoved[:columns, 1].copy()  # Contiguous values add faster.
        return places

    def warp(self, prior: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
        """Return an array of the prior's, resampled bilinearly to the current file's grid.

        Args:
            prior: Pixels, a mask or a map with the prior file's rows and columns, as uint8, uint16 or
                floats. The result has its type, and is 0 beyond its edges.
            shape: The current file's rows and columns.
        """
        rows, columns = self._map_grid(self.current, shape)
        return cv2.remap(prior, columns, rows, cv2.INTER_LINEAR)

    def save_itk(self, path: str | Path, shape: tuple[int, ...]) -> None:
        """Write the transform as a MetaImage displacement field for ITK, in the files' pixels.

        Its points are the canvas's, so that linear interpolation gives this very transform, or else the
        file's own if those are fewer.

        Args:
            path: The ``.mha`` file.
            shape: The current file's rows and columns, which the field covers with a margin.
        """
        canvas_pixel = 1 / np.abs(self.current.scale)
        step = np.maximum(canvas_pixel, 1)
        canvas_origin = self.current.to_source(np.zeros(2))
        first_in_file = np.where(step > 1, canvas_origin % step, 0)
        first = first_in_file - step
        steps_to_far_edge = np.ceil((shape - first) / step).astype(int)
        grid_shape = tuple((steps_to_far_edge + 1).tolist())

        in_prior = self._map_grid(self.current.of_grid(step, first), grid_shape)
        in_current = np.indices(grid_shape) * step[:, None, None] + first[:, None, None]
        _write_metaimage(Path(path), in_prior - in_current, step, first)

    def save(self, path: str | Path) -> None:
        """Write the transform for `load`.

        Args:
            path: The file. If its name does not end in ``.npz``, that is added.
        """
        np.savez(
            path,
            format_version=FORMAT_VERSION,
            displacement=self.displacement,
            current=np.array([self.current.scale, self.current.shift]),
            prior=np.array([self.prior.scale, self.prior.shift]),
        )

    @classmethod
    def load(cls, path: str | Path) -> "Transform":
        """Read a transform.

        Args:
            path: A ``.npz`` file from `save` or from `mammo register`.

        Raises:
            InputError: Its format is that of a later release.
        """
        with np.load(path) as stored:
            if stored["format_version"] > FORMAT_VERSION:
                raise InputError("its format is newer than this release reads; upgrade", path)
            current_scale, current_shift = stored["current"]
            prior_scale, prior_shift = stored["prior"]
            return cls(
                stored["displacement"],
                current=Geometry(current_scale, current_shift),
                prior=Geometry(prior_scale, prior_shift),
            )

"""The map from the current file's pixels to the prior file's."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import torch

from mammo_io import Geometry, InputError
from mammo_kernels.spatial import affine_warp, map_points

FORMAT_VERSION = 1


@dataclass(frozen=True, eq=False)
class Transform:
    """A displacement on the canvas, between the two images' places on it. Beyond the canvas its edge holds.

    Attributes:
        displacement: ``(2, H, W)`` in canvas pixels, channel 0 along rows.
        current: Where the current file lies on the canvas.
        prior: The same for the prior.
    """

    displacement: np.ndarray
    current: Geometry
    prior: Geometry

    def map_points(self, points: np.ndarray, *, inverse: bool = False) -> np.ndarray:
        """Return where ``(N, 2)`` (row, column) points of the current file lie in the prior file, or back."""
        points = np.asarray(points, float)
        if points.ndim != 2 or points.shape[1] != 2:
            raise ValueError(f"points must be (N, 2), got {points.shape}")
        start, end = (self.prior, self.current) if inverse else (self.current, self.prior)
        on_canvas = torch.from_numpy(start.to_canvas(points))
        moved = map_points(torch.tensor(self.displacement)[None], on_canvas[None], inverse=inverse)
        return end.to_source(moved[0].numpy())

    def places(
        self, shape: tuple[int, ...], step: np.ndarray | float = 1, first: np.ndarray | float = 0
    ) -> np.ndarray:
        """Return ``(2, *shape)``: `map_points` of a grid from ``first``, with points ``step`` apart."""
        grid = self.current.of_grid(step, first)
        matrix = torch.tensor(np.column_stack([np.diag(grid.scale), grid.shift]), dtype=torch.float32)
        in_prior = torch.tensor(self.displacement / self.prior.scale[:, None, None], dtype=torch.float32)
        moved = affine_warp(in_prior[None], matrix[None], (shape[0], shape[1]), padding="border")[0].numpy()
        for axis, (plane, index) in enumerate(zip(moved, np.indices(shape, sparse=True), strict=True)):
            plane += np.float32(
                (index * grid.scale[axis] + grid.shift[axis] - self.prior.shift[axis])
                / self.prior.scale[axis]
            )
        return moved

    def warp(self, prior: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
        """Return an array on the prior's grid, resampled to the current file's grid of ``shape``."""
        rows, columns = self.places(shape)
        return cv2.remap(prior, columns, rows, cv2.INTER_LINEAR)

    def save_itk(self, path: Path, shape: tuple[int, ...]) -> None:
        """Write a MetaImage field for ITK, in the files' pixels, that covers the current file's ``shape``.

        Its points are the canvas's, so that linear interpolation gives this very transform, or else the
        file's own if those are fewer.
        """
        step = np.maximum(1 / np.abs(self.current.scale), 1)
        first = np.where(step > 1, self.current.to_source(np.zeros(2)) % step, 0) - step
        size = (np.ceil((shape - first) / step).astype(int) + 1).tolist()
        shifts = self.places(size, step, first) - (np.indices(size).T * step + first).T
        header = {
            "ObjectType": "Image",
            "NDims": 2,
            "DimSize": "{1} {0}".format(*size),
            "Offset": "{1} {0}".format(*first),
            "ElementSpacing": "{1} {0}".format(*step),
            "BinaryDataByteOrderMSB": False,
            "ElementNumberOfChannels": 2,
            "ElementType": "MET_DOUBLE",
            "ElementDataFile": "LOCAL",
        }
        text = "".join(f"{key} = {value}\n" for key, value in header.items())
        path.write_bytes(text.encode() + np.dstack(shifts[::-1]).astype("<f8").tobytes())

    def save(self, path: Path) -> None:
        np.savez(
            path,
            format_version=FORMAT_VERSION,
            displacement=self.displacement,
            current=np.array([self.current.scale, self.current.shift]),
            prior=np.array([self.prior.scale, self.prior.shift]),
        )

    @classmethod
    def load(cls, path: Path) -> "Transform":
        with np.load(path) as stored:
            if stored["format_version"] > FORMAT_VERSION:
                raise InputError("its format is newer than this release reads; upgrade", path)
            return cls(stored["displacement"], Geometry(*stored["current"]), Geometry(*stored["prior"]))

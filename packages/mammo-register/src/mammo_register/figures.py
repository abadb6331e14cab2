"""Pictures of alignments."""

from collections.abc import Mapping

import cv2
import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LinearSegmentedColormap, TwoSlopeNorm
from matplotlib.figure import Figure
from numpy.typing import ArrayLike
from torch import Tensor

from mammo_io import Geometry
from mammo_io.image import WHITE
from mammo_kernels.spatial import jacobian_determinant
from mammo_register.registration import Registration
from mammo_register.transform import Transform

__all__ = ["field_figure", "overview"]

_HEIGHT, _ARROWS = 640, 26
_AREAS = LinearSegmentedColormap.from_list("areas", ["#d08a00", "white", "#1558b0"]).with_extremes(
    under="red"
)


def _draw_arrows(axes: Axes, places: np.ndarray, shifts: np.ndarray, colour: str = "yellow") -> None:
    """Both are ``(2, ...)``, rows first, in the axes' own units."""
    axes.quiver(
        *places[::-1], *shifts[::-1], angles="xy", scale_units="xy", scale=1, color=colour, width=0.005
    )


def _draw_determinants(axes: Axes, determinants: ArrayLike) -> ScalarMappable:
    """Red is folded."""
    return axes.imshow(determinants, cmap=_AREAS, norm=TwoSlopeNorm(1, 1e-9, 2), interpolation="nearest")


def _ranked(image: np.ndarray, like: np.ndarray, where: np.ndarray) -> np.ndarray:
    """Give the image the grey values of another, so that a difference shows tissue and not exposure."""
    levels = np.linspace(0, 100, 33)
    if not where.any():
        return image
    return np.interp(image, np.percentile(image[where], levels), np.percentile(like[where], levels)) * (
        image > 0
    )


def overview(registration: Registration) -> Figure:
    """Return both images, the warped prior, overlays, their difference, the displacement and its Jacobian."""
    transform, (rows, columns) = registration.transform, registration.current.pixels.shape
    shape = _HEIGHT, max(2, round(_HEIGHT * columns / rows))
    step = np.divide((rows, columns), shape)

    def shrunk(pixels: np.ndarray, size: tuple[int, int] = shape) -> np.ndarray:
        return cv2.resize(pixels, size[::-1], interpolation=cv2.INTER_AREA) / np.float32(WHITE)

    def from_canvas(array: np.ndarray, place: Geometry) -> np.ndarray:
        still = Transform(
            np.zeros((2, 1, 1)),
            place.of_grid(step, (step - 1) / 2),
            Geometry(np.ones(2), np.zeros(2)),
        )
        return still.warp(array, shape)

    current, warped = shrunk(registration.current.pixels), shrunk(registration.warped)
    breast, before = (from_canvas(canvas.numpy(), transform.current) for canvas in registration.canvases[0])
    breast, both = breast > 0, (breast > 0) & (warped > 0)
    white = np.percentile(current[breast], 99.8)
    before, after = _ranked(before, current, breast & (before > 0)), _ranked(warped, current, both)
    prior_rows, prior_columns = registration.prior.pixels.shape
    prior = shrunk(registration.prior.pixels, (_HEIGHT, max(2, round(_HEIGHT * prior_columns / prior_rows))))

    figure = Figure((12, 2 * 2.8 * min(rows / columns, 2) + 1.3), layout="constrained")
    titles = ["Current", "Prior", "Warped prior", "Current − warped prior", "Overlay before", "Overlay after"]
    panels = dict(
        zip([*titles, "Displacement", "Jacobian determinant"], figure.subplots(2, 4).flat, strict=True)
    )
    for title, axes in panels.items():
        axes.set(title=title, xticks=[], yticks=[])
    panels["Current"].imshow(current, cmap="gray", vmin=0, vmax=white)
    for title, image in (("Prior", prior), ("Warped prior", warped)):
        panels[title].imshow(image, cmap="gray", vmin=0, vmax=np.percentile(prior, 99.9))
    difference = np.where(both, (current - after) / white, np.nan)
    panels["Current − warped prior"].imshow(difference, cmap="RdBu_r", vmin=-0.25, vmax=0.25)
    for title, image in (("Overlay before", before), ("Overlay after", after)):
        panels[title].imshow((np.dstack([current, image, current]) / white).clip(0, 1))

    panels["Displacement"].imshow(current, cmap="gray", vmin=0, vmax=1.5 * white)
    shifts = np.stack([from_canvas(u, transform.current) for u in transform.displacement])
    shifts /= (transform.current.scale * step)[:, None, None]
    shown = np.zeros(shape, bool)
    shown[:: _HEIGHT // _ARROWS, :: _HEIGHT // _ARROWS] = True
    _draw_arrows(panels["Displacement"], np.indices(shape)[:, shown & breast], shifts[:, shown & breast])
    areas = 1 + from_canvas(
        jacobian_determinant(registration.fields.final)[0].numpy() - 1, transform.current.on_cells()
    )
    drawn = _draw_determinants(panels["Jacobian determinant"], np.where(breast, areas, np.nan))
    figure.colorbar(drawn, ax=panels["Jacobian determinant"], extend="both", shrink=0.6)

    notes = [
        "Overlays show the current image in magenta and the prior in green, at matched grey values. A red "
        "difference is denser now.\nArrows point to the same tissue in the prior. A red determinant is a "
        "fold.",
        *["The network was trained on simulated images."] * registration.simulated,
        *(f"\nDoubtful: {doubt}." for doubt in registration.doubts),
    ]
    figure.supxlabel(" ".join(notes), size=10)
    return figure


def field_figure(fields: Mapping[str, Tensor]) -> Figure:
    """Return the arrows and the determinants of each named ``(2, h, w)`` field."""
    figure = Figure((8.4, 3.4), layout="constrained")
    panels = figure.subplots(1, 2 * len(fields), subplot_kw={"xticks": [], "yticks": [], "aspect": 1})
    for (name, field), arrows, areas in zip(fields.items(), panels[::2], panels[1::2], strict=True):
        rows, columns = field.shape[1:]
        _draw_arrows(arrows, np.indices((rows, columns)), field.numpy(), "black")
        arrows.set(xlim=(-0.5, columns - 0.5), ylim=(rows - 0.5, -0.5))
        arrows.set_title(name, size="medium")
        drawn = _draw_determinants(areas, jacobian_determinant(field[None])[0].numpy())
    figure.colorbar(drawn, ax=panels, extend="both", shrink=0.7)
    return figure

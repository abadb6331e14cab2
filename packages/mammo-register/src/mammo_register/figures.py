"""Pictures of alignments."""

from collections.abc import Mapping
from dataclasses import dataclass

import cv2
import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LinearSegmentedColormap, TwoSlopeNorm
from matplotlib.figure import Figure
from torch import Tensor

from mammo_io import Geometry
from mammo_io.image import WHITE
from mammo_kernels.spatial import jacobian_determinant
from mammo_register.registration import Registration
from mammo_register.transform import grid_diagonal

__all__ = ["field_figure", "overview"]

_PANEL_ROWS = 640
_ARROW_SPACING = 24  # In a panel's pixels.
_PANEL_INCHES = 2.8  # Its width.
_TEXT_INCHES = 1.3  # The height of the titles and the caption.
_LARGEST_DIFFERENCE = 0.25  # Where the colours end, as a share of the breast's white.
_AREA_COLOURS = LinearSegmentedColormap.from_list("areas", ["#d08a00", "white", "#1558b0"])
_TITLES = (
    "Current",
    "Prior",
    "Warped prior",
    "Current − warped prior",
    "Overlay before",
    "Overlay after",
    "Displacement",
    "Jacobian determinant",
)
_LEGEND = (
    "Overlays show the current image in magenta and the prior in green, at matched grey values. A red "
    "difference is denser now.\nArrows point to the same tissue in the prior. A red determinant is a fold."
)


def _thumbnail(pixels: np.ndarray) -> np.ndarray:
    """Return a file's uint16 pixels in 0..1, resized to `_PANEL_ROWS` rows."""
    rows, columns = pixels.shape
    width = max(2, round(_PANEL_ROWS * columns / rows))
    return cv2.resize(pixels, (width, _PANEL_ROWS), interpolation=cv2.INTER_AREA) / np.float32(WHITE)


@dataclass(frozen=True)
class _PanelGrid:
    """The pixels of a thumbnail of the current file.

    Attributes:
        shape: Its rows and columns.
        step: ``(2,)``: the file's pixels in each of its own.
    """

    shape: tuple[int, ...]
    step: np.ndarray

    def resample(self, array: np.ndarray, geometry: Geometry) -> np.ndarray:
        """Return a 2D array sampled bilinearly at this grid's pixels. Beyond the array, values are 0.

        ``geometry`` has the current file as its source, and ``array`` as its canvas.
        """
        on_array = geometry.of_grid(self.step, first=(self.step - 1) / 2)
        diagonal = on_array.to_canvas(grid_diagonal(self.shape)).astype(np.float32)
        height, width = self.shape
        rows, columns = np.meshgrid(diagonal[:height, 0], diagonal[:width, 1], indexing="ij")
        return cv2.remap(array, columns, rows, cv2.INTER_LINEAR)


def _with_grey_values_of(reference: np.ndarray, image: np.ndarray, breast: np.ndarray) -> np.ndarray:
    """Return ``image`` with the histogram of ``reference``, so that a difference shows tissue, not exposure.

    All are ``(h, w)``. The histograms are taken where the mask ``breast`` is true and ``image`` is not
    background, which is 0 and stays so. If there is no such place, ``image`` itself is returned.
    """
    in_both = breast & (image > 0)
    if not in_both.any():
        return image
    percents = np.linspace(0, 100, 33)
    own_levels = np.percentile(image[in_both], percents)
    wanted_levels = np.percentile(reference[in_both], percents)
    return np.where(image > 0, np.interp(image, own_levels, wanted_levels), 0)


def _draw_grey(axes: Axes, image: np.ndarray, white: float) -> None:
    """Draw an ``(h, w)`` image, with 0 as black and the value ``white`` as white."""
    axes.imshow(image, cmap="gray", vmin=0, vmax=white)


def _draw_overlay(axes: Axes, current: np.ndarray, prior: np.ndarray, white: float) -> None:
    """Draw ``current`` in magenta and ``prior`` in green, which add up to grey where they agree.

    Both are ``(h, w)``. A value of ``white`` or more is drawn at full brightness.
    """
    red_green_blue = np.dstack([current, prior, current]) / white
    axes.imshow(red_green_blue.clip(0, 1))


def _draw_arrows(axes: Axes, places: np.ndarray, shifts: np.ndarray, colour: str) -> None:
    """Draw an arrow from each place. Both arrays are ``(2, ...)``, rows first, in the axes' own units."""
    y, x = places
    down, across = shifts
    axes.quiver(x, y, across, down, angles="xy", scale_units="xy", scale=1, color=colour, width=0.005)


def _draw_determinants(axes: Axes, determinants: np.ndarray) -> ScalarMappable:
    """Draw ``(h, w)`` ratios of area, with folds in red. Return the image, for a colour bar."""
    colours = _AREA_COLOURS.with_extremes(under="red")
    scale = TwoSlopeNorm(vmin=1e-9, vcenter=1, vmax=2)
    return axes.imshow(determinants, cmap=colours, norm=scale, interpolation="nearest")


def _draw_displacement(axes: Axes, registration: Registration, grid: _PanelGrid, breast: np.ndarray) -> None:
    """Draw evenly spaced arrows inside ``breast``, which is a mask on ``grid``."""
    transform = registration.transform
    shifts = np.stack([grid.resample(plane, transform.current) for plane in transform.displacement])
    canvas_pixels_per_panel_pixel = transform.current.scale * grid.step
    shifts /= canvas_pixels_per_panel_pixel[:, None, None]

    on_lattice = np.zeros(grid.shape, bool)
    on_lattice[::_ARROW_SPACING, ::_ARROW_SPACING] = True
    shown = on_lattice & breast
    _draw_arrows(axes, np.indices(grid.shape)[:, shown], shifts[:, shown], "yellow")


def _area_ratios(registration: Registration, grid: _PanelGrid) -> np.ndarray:
    """Return the field's Jacobian determinant on ``grid``. Beyond the canvas it is 1."""
    determinants = jacobian_determinant(registration.fields.final)[0].numpy()
    return 1 + grid.resample(determinants - 1, registration.transform.current.on_cells())


def _blank_overview(image_shape: tuple[int, ...]) -> tuple[Figure, dict[str, Axes]]:
    """Return a figure of two rows of panels that suit an image of this shape, and the panels by title."""
    rows, columns = image_shape
    aspect = min(rows / columns, 2)
    figure = Figure((12, 2 * _PANEL_INCHES * aspect + _TEXT_INCHES), layout="constrained")
    panels = dict(zip(_TITLES, figure.subplots(2, 4).flat, strict=True))
    for title, axes in panels.items():
        axes.set(title=title, xticks=[], yticks=[])
    return figure, panels


def _caption(registration: Registration) -> str:
    """Return the legend, then a note on a simulated training set, and a line for each doubt."""
    sentences = [_LEGEND]
    if registration.simulated:
        sentences.append("The network was trained on simulated images.")
    sentences += [f"\nDoubtful: {doubt}." for doubt in registration.doubts]
    return " ".join(sentences)


def overview(registration: Registration) -> Figure:
    """Return both images, the warped prior, their difference, overlays, the displacement and its Jacobian.

    Args:
        registration: What `register` returned.
    """
    file_shape = registration.current.pixels.shape
    current = _thumbnail(registration.current.pixels)
    prior = _thumbnail(registration.prior.pixels)
    warped = _thumbnail(registration.warped)

    grid = _PanelGrid(current.shape, step=np.divide(file_shape, current.shape))
    current_canvas, prior_canvas = registration.canvases[0].numpy()
    breast = grid.resample(current_canvas, registration.transform.current) > 0
    unaligned = grid.resample(prior_canvas, registration.transform.current)
    before = _with_grey_values_of(current, unaligned, breast)
    after = _with_grey_values_of(current, warped, breast)

    white = np.percentile(current[breast], 99.8)
    prior_white = np.percentile(prior, 99.9)
    difference = np.where(breast & (warped > 0), (current - after) / white, np.nan)
    areas = np.where(breast, _area_ratios(registration, grid), np.nan)

    figure, panels = _blank_overview(file_shape)
    _draw_grey(panels["Current"], current, white)
    _draw_grey(panels["Prior"], prior, prior_white)
    _draw_grey(panels["Warped prior"], warped, prior_white)
    panels["Current − warped prior"].imshow(
        difference, cmap="RdBu_r", vmin=-_LARGEST_DIFFERENCE, vmax=_LARGEST_DIFFERENCE
    )
    _draw_overlay(panels["Overlay before"], current, before, white)
    _draw_overlay(panels["Overlay after"], current, after, white)
    _draw_grey(panels["Displacement"], current, 1.5 * white)  # Dimmed, so that the arrows stand out.
    _draw_displacement(panels["Displacement"], registration, grid, breast)
    drawn = _draw_determinants(panels["Jacobian determinant"], areas)
    figure.colorbar(drawn, ax=panels["Jacobian determinant"], extend="both", shrink=0.6)
    figure.supxlabel(_caption(registration), size=10)
    return figure


def field_figure(fields: Mapping[str, Tensor]) -> Figure:
    """Return each field's arrows, one for every pixel, beside its Jacobian determinants.

    Args:
        fields: Small ``(2, h, w)`` displacements on the CPU, by title. They are in their own pixels, with
            channel 0 along rows.
    """
    figure = Figure((8.4, 3.4), layout="constrained")
    panels = figure.subplots(1, 2 * len(fields), subplot_kw={"xticks": [], "yticks": [], "aspect": 1})
    for (title, field), (arrows, areas) in zip(fields.items(), panels.reshape(-1, 2), strict=True):
        _, rows, columns = field.shape
        _draw_arrows(arrows, np.indices((rows, columns)), field.numpy(), "black")
        arrows.set(xlim=(-0.5, columns - 0.5), ylim=(rows - 0.5, -0.5))
        arrows.set_title(title, size="medium")
        drawn = _draw_determinants(areas, jacobian_determinant(field[None])[0].numpy())
    figure.colorbar(drawn, ax=panels, extend="both", shrink=0.7)
    return figure

"""The figures of the page that explains an exam."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colorbar import Colorbar
from matplotlib.colors import LinearSegmentedColormap, Normalize
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from mammo_risk.deep.explanation import ExplainedView
from mammo_risk.years import YEARS

EXAM_SLOTS = 4  # A row has room for a whole exam, so that an image's size is the same however many there are.

# In inches.
_ROW_WIDTH = 9.6
_IMAGES_WIDTH = 8.6
_TITLE_HEIGHT = 0.5

_TALLEST_PANEL = 2.5  # Times its width.
_WHITE_PERCENTILE = 99.9

# The colours span at least this.
_LEAST_CHANGE = 0.15  # So that noise is not drawn as a finding.
_LEAST_RISK = 1e-12  # So that a map of zeros has a scale.

_BLUE = (0.1, 0.45, 1)
_RED = (1, 0.15, 0.05)
_OVERLAY = LinearSegmentedColormap.from_list(  # It is transparent around the middle.
    "overlay", [(0, (*_BLUE, 0.8)), (0.42, (*_BLUE, 0)), (0.58, (*_RED, 0)), (1, (*_RED, 0.8))]
)


def curve_figure(risks: np.ndarray, number_format: str) -> Figure:
    """Plot the five yearly risks. ``number_format`` is for `str.format`, such as ``"{:.1%}"``."""
    figure = Figure((5.6, 2.8), layout="constrained")
    axes = figure.subplots(subplot_kw={"xticks": YEARS, "xlabel": "Years from this exam"})
    axes.plot(YEARS, risks, "o-")
    for year, risk in zip(YEARS, risks, strict=True):
        text = number_format.format(risk)
        axes.annotate(text, (year, risk), xytext=(2, 6), textcoords="offset points", ha="right")
    axes.set(xlim=(0.4, 5.3), ylim=(0, 1.2 * risks.max()))
    axes.yaxis.set_major_formatter(lambda risk, _: number_format.format(risk))
    axes.spines[["top", "right"]].set_visible(False)
    return figure


def risk_figure(views: Sequence[ExplainedView]) -> Figure:
    """Draw each image under its map of risk.

    ``views`` are one to four images of an exam, drawn in the order given.
    """
    risks = [view.risk for view in views]
    limit = max(_LEAST_RISK, _largest_magnitude(risks))
    figure, colour_bar = _overlays(views, risks, limit)
    colour_bar.set_ticks([-limit, limit], labels=["lowers", "raises"])
    return figure


def change_figure(views: Sequence[ExplainedView]) -> Figure:
    """Draw each image under its map of change. ``views`` are as for `risk_figure`, and one needs a prior."""
    changes = [view.change for view in views]
    limit = max(_LEAST_CHANGE, _largest_magnitude(changes))
    figure, _ = _overlays(views, changes, limit)
    return figure


def series_figure(view: ExplainedView, slots: int) -> Figure:
    """Draw an image and then its aligned priors, in a row with room for ``slots`` images.

    Any beyond that many are left out.
    """
    images = [view.current, *view.priors]
    titles = [f"{view.laterality} {view.view}, now"]
    titles += [f"{gap:.1f} years before" for gap in view.gap_years]
    figure, panels = _empty_row(view.current.shape, slots)
    white = _shared_white(images)
    for axes, image, title in zip(panels, images, titles, strict=False):
        _draw_image(axes, image, title, white)
        _hang(axes, view)
    return figure


def _overlays(
    views: Sequence[ExplainedView], maps: Sequence[np.ndarray | None], limit: float
) -> tuple[Figure, Colorbar]:
    """Draw each image under its ``(H, W)`` map, from blue at ``-limit`` to red at ``limit``.

    There are one to `EXAM_SLOTS` views. A map is ``None`` where the image has no prior.
    """
    figure, slots = _empty_row(views[0].current.shape, EXAM_SLOTS)
    panels = slots[: len(views)]
    white = _shared_white([view.current for view in views])
    scale = Normalize(-limit, limit)
    for axes, view, values in zip(panels, views, maps, strict=True):
        title = f"{view.laterality} {view.view}"
        if values is None:
            _draw_image(axes, view.current, f"{title}, no prior", white)
        else:
            _draw_image(axes, view.current, title, white)
            axes.imshow(values, cmap=_OVERLAY, norm=scale)
        _hang(axes, view)
    percent = PercentFormatter(xmax=1, decimals=0)
    colour_bar = figure.colorbar(ScalarMappable(scale, _OVERLAY), ax=panels[-1:], shrink=0.6, format=percent)
    return figure, colour_bar


def _empty_row(image_shape: tuple[int, ...], slots: int) -> tuple[Figure, list[Axes]]:
    """Return a figure with a row of ``slots`` blank panels, for images of ``(H, W)``."""
    rows, columns = image_shape
    height = _IMAGES_WIDTH / slots * min(rows / columns, _TALLEST_PANEL) + _TITLE_HEIGHT
    figure = Figure((_ROW_WIDTH, height), layout="constrained")
    panels = list(figure.subplots(1, slots))
    for axes in panels:
        axes.axis("off")
    return figure, panels


def _largest_magnitude(maps: Sequence[np.ndarray | None]) -> float:
    """Return the largest absolute value in any map. At least one must not be ``None``."""
    return max(np.abs(values).max() for values in maps if values is not None)


def _shared_white(images: Sequence[np.ndarray]) -> float:
    """Return the value to draw as white, so that images side by side share their grey scale.

    They are ``(H, W)``, and at least one. If all are black, it is 1.
    """
    brightest = max(np.percentile(image[::2, ::2], _WHITE_PERCENTILE) for image in images)
    return float(brightest) or 1.0


def _draw_image(axes: Axes, image: np.ndarray, title: str, white: float) -> None:
    """Draw an ``(H, W)`` image, with 0 as black and the value ``white`` as white."""
    axes.imshow(image, cmap="gray", vmin=0, vmax=white)
    axes.set_title(title, size="medium")


def _hang(axes: Axes, view: ExplainedView) -> None:
    """Mirror a right breast, as on a light box. Call it last, since drawing an image undoes it."""
    if view.laterality == "R":
        axes.invert_xaxis()

"""A registration as a folder of files."""

import json
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from mammo_io.mammogram import WHITE
from mammo_io.outputs import OutputFolder
from mammo_io.rasters import write_png
from mammo_io.tables import Table, read_table, write_table
from mammo_register.registration import Registration

REGISTRATION_FOLDER = OutputFolder(
    "transform.npz", ("warped.png", "overview.png", "quality.json", "points.csv")
)


def overview(registration: Registration) -> Figure:
    """Return both images, the warped prior, and overlays in which agreement is grey."""
    rows, columns = registration.current.pixels.shape
    current, prior, warped = (
        cv2.resize(pixels, (max(1, 600 * columns // rows), 600), interpolation=cv2.INTER_AREA) / WHITE
        for pixels in (registration.current.pixels, registration.prior.pixels, registration.warped)
    )
    panels = {
        "Current": current,
        "Prior": prior,
        "Warped prior": warped,
        "Overlay before": np.dstack([current, prior, current]),
        "Overlay after": np.dstack([current, warped, current]),
    }
    figure = Figure((12, 2.4 * min(rows / columns, 2) + 0.7), layout="constrained")
    for axes, (title, panel) in zip(figure.subplots(1, len(panels)), panels.items(), strict=True):
        axes.imshow(panel, cmap="gray", vmin=0, vmax=1)
        axes.set_title(title)
        axes.set_axis_off()
    origin = " The network was trained on simulated images." * registration.simulated
    figure.supxlabel(f"Overlays show the current image in magenta and the prior in green.{origin}", size=10)
    return figure


def _mapped_points(table: Table, registration: Registration) -> pd.DataFrame:
    points = {}
    for axis, size in zip("yx", registration.current.pixels.shape, strict=True):
        points[axis] = values = table.numbers(axis)
        table.refuse(~values.between(-0.5, size), axis, f"is not within the current image's {size} pixels")
    prior_y, prior_x = registration.map_points(np.column_stack([points["y"], points["x"]])).round(2).T
    return table.cells.assign(**points, prior_x=prior_x, prior_y=prior_y)


def save_registration(registration: Registration, out: Path, points: Path | None = None) -> None:
    """Write the folder. ``points`` is a table of ``x,y`` on the current image, to be found in the prior."""
    with REGISTRATION_FOLDER.write(out) as draft:
        if points:
            write_table(_mapped_points(read_table(points, ["x", "y"]), registration), draft / "points.csv")
        write_png(draft / "warped.png", registration.warped)
        overview(registration).savefig(draft / "overview.png", dpi=110)
        quality = registration.quality | {"trained_on_simulated_images": registration.simulated}
        (draft / "quality.json").write_text(json.dumps(quality, indent=2) + "\n")
        registration.transform.save(draft / REGISTRATION_FOLDER.marker)

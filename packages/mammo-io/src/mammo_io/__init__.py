"""Data in and out. Cohorts, tables, model folders and the simulator are submodules."""

from mammo_io.errors import InputError, argument, arguments_spelled
from mammo_io.image.canvas import Canvas, fit_on_canvas
from mammo_io.image.geometry import Geometry
from mammo_io.image.mammogram import Mammogram
from mammo_io.image.mask import breast_mask, chest_wall
from mammo_io.image.pectoral import pectoral_mask
from mammo_io.image.reading import read
from mammo_io.settings import Settings

__all__ = [
    "Canvas",
    "Geometry",
    "InputError",
    "Mammogram",
    "Settings",
    "argument",
    "arguments_spelled",
    "breast_mask",
    "chest_wall",
    "fit_on_canvas",
    "pectoral_mask",
    "read",
]

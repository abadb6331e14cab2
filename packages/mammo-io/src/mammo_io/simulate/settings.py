"""What can be chosen about a simulated cohort."""

from pydantic import Field

from mammo_io.image.canvas import MAX_SIDE
from mammo_io.settings import Settings
from mammo_io.storage.descriptions import Versioned

MIN_SIDE = 32


class SimulationSettings(Settings, Versioned):
    """The size of a simulated cohort and of its images. They are stored with it, as ``simulation.json``.

    Attributes:
        women: How many women there are. Each has up to four exams of four views.
        seed: The same settings and seed give the same files.
        rows: Each image's height in pixels.
        columns: Each image's width in pixels.
        signal: A factor on the log hazard ratios. At 0, outcomes are independent of the images.
    """

    women: int = Field(ge=1, le=1_000_000)
    seed: int = Field(default=0, ge=0)
    rows: int = Field(default=256, ge=MIN_SIDE, le=MAX_SIDE)
    columns: int = Field(default=192, ge=MIN_SIDE, le=MAX_SIDE)
    signal: float = Field(default=1, ge=0, le=5)

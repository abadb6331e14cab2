"""What `cohort.json` says about a cohort."""

from pydantic import BaseModel

from mammo_io.cohort.settings import IndexSettings
from mammo_io.storage.descriptions import Versioned


class Step(BaseModel):
    """What remains after one step of the selection, and how many files it left out for each reason."""

    name: str
    files: int
    women: int | None = None
    left_out: dict[str, int] = {}


class CohortInfo(Versioned):
    """How a cohort was made.

    Attributes:
        format_version: Of the cohort's folder.
        settings: Those with which it was last indexed.
        fingerprint: A digest of who is in which split.
        simulated: Whether any image is from the simulator.
        sampling: How the women were chosen: ``screening``, ``case-control``, ``enriched`` or ``undeclared``.
        caveat: What a reader must know about a public data set's outcomes.
        flow: The steps of the selection, in order.
        varying_covariates: Those that differed among rows of which one was kept, and so may be from after
            an exam.
        outcomes_file: The user's table of outcomes, if any. It is read again if the cohort is updated.
    """

    format_version: int = 2
    settings: IndexSettings
    fingerprint: str
    simulated: bool
    sampling: str
    caveat: str = ""
    flow: tuple[Step, ...] = ()
    varying_covariates: tuple[str, ...] = ()
    outcomes_file: str = ""

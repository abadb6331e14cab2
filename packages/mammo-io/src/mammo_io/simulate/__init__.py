"""Simulated screening cohorts, for trying the software. They say nothing about clinical accuracy."""

from mammo_io.simulate.export import simulate
from mammo_io.simulate.settings import SimulationSettings

__all__ = ["SimulationSettings", "simulate"]

"""Simulated screening cohorts, for trying the software. They say nothing about clinical accuracy."""

from mammo_io.simulate.export import SimulationSettings, simulate

__all__ = ["SimulationSettings", "simulate"]

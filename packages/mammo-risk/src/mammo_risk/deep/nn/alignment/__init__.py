"""The ways to align a prior with its current image."""

"""The years for which risks are given."""

YEARS = (1, 2, 3, 4, 5)
"""A model's yearly risks are those of a diagnosis within each of these numbers of years."""

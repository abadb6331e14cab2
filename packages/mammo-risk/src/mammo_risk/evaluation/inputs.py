"""The forms in which predictions may be given: tables, files, or both."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TypeAlias

import pandas as pd

from mammo_io import InputError, argument
from mammo_io.tables import Aliases
from mammo_risk.evaluation.prediction_files import name_files, read_files

Predictions: TypeAlias = (
    Mapping[str, pd.DataFrame | str | Path] | Sequence[str | Path] | pd.DataFrame | str | Path
)
"""Models' predictions: tables or files by the model's name, a list of files, one file, or one table.

A file in a list is named by its stem, and a lone table is called ``model``.
"""

Sources = dict[str, pd.DataFrame | Path]
"""Each model's table, or the file that holds it, by the model's name."""


def named_sources(predictions: Predictions) -> Sources:
    """Return each model's table or file by its name, in the order given. Nothing is read yet."""
    if isinstance(predictions, pd.DataFrame):
        return {"model": predictions}
    if isinstance(predictions, str | Path):
        predictions = [predictions]
    if isinstance(predictions, Mapping):
        return {
            name: source if isinstance(source, pd.DataFrame) else Path(source)
            for name, source in predictions.items()
        }
    paths = list(predictions)
    if any(isinstance(path, pd.DataFrame) for path in paths):
        raise InputError("tables need names: give them as a dict, such as {'ours': table, 'theirs': other}")
    return name_files(paths)


def files_among(sources: Sources) -> dict[str, Path]:
    """Return the sources that are files."""
    return {name: source for name, source in sources.items() if isinstance(source, Path)}


def _in_a_table(column: str, sources: Sources) -> bool:
    """Return whether one of the sources that are tables has a column of exactly this name."""
    return any(column in source for source in sources.values() if isinstance(source, pd.DataFrame))


def subgroup_columns(by: str | Sequence[str], sources: Sources) -> list[str]:
    """Return the distinct columns that ``by`` means.

    A name that no table has is spelled as a file's headers are: "Breast Density" becomes ``breast_density``.
    """
    names = [by] if isinstance(by, str) else by
    columns = []
    for name in names:
        column = name if _in_a_table(name, sources) else "_".join(name.lower().split())
        if column not in columns:
            columns.append(column)
    return columns


def read_predictions(
    predictions: Predictions, by: str | Sequence[str] = (), columns: Mapping[str, str] | Aliases = ()
) -> dict[str, pd.DataFrame]:
    """Read any models' predictions, as `assess` does.

    Args:
        predictions: CSV files or workbooks. Any tables among them are passed on as they are.
        by: Further columns to keep, for subgroups.
        columns: The files' names for our columns, such as ``{"patient_id": "MRN"}``. A score that it names
            is for the files that have none of their own. If no such file has it, it displaces a file's own
            scores, and is added to that model's name.

    Returns:
        A table for each model, by name: its identifiers, ``notes``, the columns in ``by``, its scores, and
        its outcomes, which are NaN if unknown.

    Raises:
        InputError: A file lacks a column that is needed, or a cell cannot be read.
    """
    sources = named_sources(predictions)
    by = subgroup_columns(by, sources)
    aliases = list(columns.items() if isinstance(columns, Mapping) else columns)
    files = files_among(sources)
    if not files:
        if aliases:
            raise InputError(f"{argument('columns')} is for files; rename a table's columns instead")
        return sources
    from_files = read_files(
        files, by, aliases, found_elsewhere=[name for name in by if _in_a_table(name, sources)]
    )

    models = {}
    for name, source in sources.items():
        if name in from_files:
            models[from_files[name].model_name(name)] = from_files[name].table
        else:
            models[name] = source
    return models

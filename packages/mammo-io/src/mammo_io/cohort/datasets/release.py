"""Finding a data set's tables and images, wherever the download put them."""

import os
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from mammo_io.cohort.settings import IndexSettings
from mammo_io.cohort.sources import files_under, stated_rows
from mammo_io.errors import InputError
from mammo_io.tables import Table

_TABLE_SUFFIX = r"\.(csv|tsv|xlsx)"
IMAGE_SUFFIX = re.compile(r"\.(dcm|dicom|png|tiff?|jpe?g|pgm)$", re.IGNORECASE)


@dataclass(frozen=True)
class Release:
    """``source`` is the data set's folder, or the table of its images."""

    source: Path
    skip: Path
    outcomes: Path | None
    settings: IndexSettings
    tables: list[Table] = field(default_factory=list)

    @cached_property
    def root(self) -> Path:
        folder = self.source.resolve() if self.source.is_dir() else self.source.absolute().parent
        return folder.parent if folder.name == "tables" else folder

    @cached_property
    def files(self) -> list[str]:
        return list(files_under(self.root, self.skip))

    def named(self, pattern: str) -> list[Path]:
        """Return the tables whose name, without its suffix, matches."""
        name = re.compile(pattern + _TABLE_SUFFIX, re.IGNORECASE)
        return [Path(file) for file in self.files if name.fullmatch(file.rpartition(os.sep)[2])]

    def _has_columns(self, path: Path, required: Sequence[str]) -> bool:
        try:
            self.settings.read_table(path, required, (), others=False)
        except InputError:
            return False
        return True

    def _candidates(self, pattern: str, example: str, required: Sequence[str]) -> list[Path]:
        """A download also holds legends and reduced copies, whose names are like the table's."""
        found = self.named(pattern)
        found = [path for path in found if path.name.lower() == example.lower()] or found
        found = [path for path in found if "legend" not in path.name.lower()]
        if len(found) > 1:
            found = [path for path in found if self._has_columns(path, required)] or found[:1]
        return [path for path in found if "_reduced" not in path.name] or found

    def find(
        self,
        pattern: str,
        example: str,
        required: Sequence[str],
        *,
        images: bool = True,
        outcomes: bool = True,
    ) -> Path:
        """Return the table, with the ``required`` columns, of the ``images``, ``outcomes`` or both."""
        if images and self.source.is_file():
            if outcomes and self.outcomes and not self.outcomes.samefile(self.source):
                raise InputError(
                    "this data set has one table, and SOURCE names it; leave out --outcomes", self.outcomes
                )
            return self.source
        if outcomes and self.outcomes:
            return self.outcomes
        found = self._candidates(pattern, example, required)
        if len(found) != 1:
            problem = f"both {found[0]} and {found[1]} look like" if found else "it does not hold"
            raise InputError(
                f"{problem} {example}; name the table {'with --outcomes' if outcomes else 'as SOURCE'}",
                self.root,
            )
        return found[0]

    def read(self, path: Path, required: Sequence[str], optional: Sequence[str] = ()) -> Table:
        self.tables.append(self.settings.read_table(path, required, optional, others=False))
        return self.tables[-1]

    def located(self, stated: pd.DataFrame, depth: int) -> list[dict[str, Any]]:
        """Return `Source.files`. A ``path`` is found by its last ``depth`` parts, in any image format."""

        def ending(path: str) -> str:
            return "/".join(IMAGE_SUFFIX.sub("", path).replace("\\", "/").split("/")[-depth:])

        copies = defaultdict(list)
        for file in self.files:
            copies[ending(file)].append(file)

        def places(path: str) -> list[str]:
            found, expected = copies[ending(path)], f"{self.root}{os.sep}{path}"
            same_format = [file for file in found if file.endswith(Path(path).suffix)]
            return [expected] if expected in found or not found else same_format or found

        found = stated.path.map(places)
        stated = stated.assign(path=found.str[0])
        stated.loc[found.str.len() > 1, "ruled_out"] = "several files have this name; keep one in the folder"
        return stated_rows(stated, sorted(set(self.files) - set(stated.path)))


def as_text(numbers: pd.Series) -> pd.Series:
    """Return numbers as a covariate."""
    return numbers.map("{:g}".format, na_action="ignore").astype(object).fillna("")


def density_letters(grades: pd.Series) -> pd.Series:
    return grades.map({1: "A", 2: "B", 3: "C", 4: "D"}).astype(object).fillna("")

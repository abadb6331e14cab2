"""Finding a data set's tables and images, wherever the download put them."""

import os
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import pandas as pd

from mammo_io.cohort.settings import IndexSettings
from mammo_io.cohort.sources import StatedFile, files_under, stated_files
from mammo_io.errors import InputError, argument
from mammo_io.tables import Table

_TABLE_SUFFIX = r"\.(csv|tsv|xlsx)"
IMAGE_SUFFIX = re.compile(r"\.(dcm|dicom|png|tiff?|jpe?g|pgm)$", re.IGNORECASE)


def _ending(path: str, depth: int) -> str:
    """Return the last ``depth`` parts of a path, without an image's suffix."""
    parts = IMAGE_SUFFIX.sub("", path).replace("\\", "/").split("/")
    return "/".join(parts[-depth:])


def _likeliest(expected: str, namesakes: list[str]) -> list[str]:
    """Return the files that a table may mean by the path ``expected``, of those whose paths end like it.

    With none, that is the path itself, which is then excluded as missing.

    Otherwise that very path is preferred, and then the files with its suffix.
    """
    if expected in namesakes or not namesakes:
        return [expected]
    same_format = [file for file in namesakes if file.endswith(Path(expected).suffix)]
    return same_format or namesakes


@dataclass(frozen=True)
class Release:
    """One download of a data set.

    Attributes:
        source: The data set's folder, or the table of its images.
        skip: The cohort's folder, which is not searched.
        outcomes: The data set's own table of them, if that is not under ``source``.
        settings: Say how its tables are read.
        tables: Those that `read` has read so far.
    """

    source: Path
    skip: Path
    outcomes: Path | None
    settings: IndexSettings
    tables: list[Table] = field(default_factory=list)

    @cached_property
    def root(self) -> Path:
        """The folder under which all its files lie."""
        folder = self.source.resolve() if self.source.is_dir() else self.source.absolute().parent
        return folder.parent if folder.name == "tables" else folder

    @cached_property
    def files(self) -> list[str]:
        """The absolute paths of all its files."""
        return list(files_under(self.root, self.skip))

    def tables_named(self, pattern: str) -> list[Path]:
        """Return the tables whose name, without its suffix, matches a regular expression."""
        name = re.compile(pattern + _TABLE_SUFFIX, re.IGNORECASE)
        # There may be a million files, and making a Path of each is slow.
        return [Path(file) for file in self.files if name.fullmatch(os.path.basename(file))]  # noqa: PTH119

    def _has_columns(self, path: Path, required: Sequence[str]) -> bool:
        try:
            self.settings.read_table(path, required, (), others=False)
        except InputError:
            return False
        return True

    def _candidates(self, pattern: str, usual_name: str, required: Sequence[str]) -> list[Path]:
        """Return the files that may be a table. A download also holds legends and reduced copies of it.

        The arguments are as for `find_table`. The list is empty if no name fits.
        """
        found = self.tables_named(pattern)
        named_as_usual = [path for path in found if path.name.lower() == usual_name.lower()]
        found = [path for path in named_as_usual or found if "legend" not in path.name.lower()]
        if len(found) > 1:
            complete = [path for path in found if self._has_columns(path, required)]
            found = complete or found[:1]  # Reading that one will say what it lacks.
        unreduced = [path for path in found if "_reduced" not in path.name]
        return unreduced or found

    def find_table(
        self,
        pattern: str,
        usual_name: str,
        required: Sequence[str],
        *,
        has_images: bool = True,
        has_outcomes: bool = True,
    ) -> Path:
        """Return the table that the user named, or else the only one that fits.

        Args:
            pattern: A regular expression for its name, without the suffix.
            usual_name: What its owners call it.
            required: Its columns.
            has_images: It lists the images, so ``source`` may name it.
            has_outcomes: It holds the outcomes, so ``outcomes`` may name it.

        Raises:
            InputError: No table fits, or several do, or the user named two files for the one table.
        """
        named_outcomes = self.outcomes if has_outcomes else None
        if has_images and self.source.is_file():
            if named_outcomes and not named_outcomes.samefile(self.source):
                raise InputError(
                    f"this data set has one table, and the source names it; leave out {argument('outcomes')}",
                    named_outcomes,
                )
            return self.source
        if named_outcomes:
            return named_outcomes
        found = self._candidates(pattern, usual_name, required)
        if len(found) != 1:
            problem = f"both {found[0]} and {found[1]} look like" if found else "it does not hold"
            how = f"with {argument('outcomes')}" if has_outcomes else "as the source"
            raise InputError(f"{problem} {usual_name}; name the table {how}", self.root)
        return found[0]

    def read(self, path: Path, required: Sequence[str], optional: Sequence[str] = ()) -> Table:
        """Read these columns of a table, and add it to ``tables``."""
        table = self.settings.read_table(path, required, optional, others=False)
        self.tables.append(table)
        return table

    def located(self, stated: pd.DataFrame, depth: int) -> list[StatedFile]:
        """Return `Source.files` for rows with a manifest's columns, and for all files that no row names.

        Args:
            stated: Each ``path`` is relative to ``root``, as the data set's owners laid it out.
            depth: A file is found by this many last parts of its path, in any image format.
        """
        by_ending = defaultdict(list)
        for file in self.files:
            by_ending[_ending(file, depth)].append(file)

        def places(path: str) -> list[str]:
            """Return the absolute paths, at least one, that a row's ``path`` may mean."""
            return _likeliest(f"{self.root}{os.sep}{path}", by_ending[_ending(path, depth)])

        found = stated.path.map(places)
        stated = stated.assign(path=found.str[0])
        stated.loc[found.str.len() > 1, "ruled_out"] = "several files have this name; keep one in the folder"
        unlisted = sorted(set(self.files) - set(stated.path))
        return stated_files(stated, unlisted)


def as_text(numbers: pd.Series) -> pd.Series:
    """Return numbers as a covariate: text, which is empty for NaN."""
    return numbers.map("{:g}".format, na_action="ignore").astype(object).fillna("")


def density_letters(grades: pd.Series) -> pd.Series:
    """Return BI-RADS densities 1 to 4 as A to D, and anything else as empty text."""
    return grades.map({1: "A", 2: "B", 3: "C", 4: "D"}).astype(object).fillna("")

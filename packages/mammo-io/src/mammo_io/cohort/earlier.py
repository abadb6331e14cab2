"""What holds when a cohort is indexed again: its split, outcomes, design and overrides."""

import logging
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from mammo_io.cohort.checksums import file_checksum, find_files
from mammo_io.cohort.folder import COHORT_FOLDER, load_info, load_tables
from mammo_io.cohort.info import CohortInfo
from mammo_io.cohort.outcomes import OUTCOME_COLUMNS
from mammo_io.cohort.overrides import REVERSALS, OverridesTable, no_overrides, with_states
from mammo_io.cohort.settings import IndexSettings
from mammo_io.errors import InputError, argument
from mammo_io.storage.outputs import set_aside

# The settings that always hold, and those that hold while the table of outcomes is the same.
_DESIGN = {"seed", "keep_detected", "min_followup", "kind", "screening"}
_READING_OUTCOMES = {"columns", "labels", "date_order", "trust_dates"}

log = logging.getLogger(__name__)


def _following_their_files(overrides: pd.DataFrame, files: list[str]) -> pd.DataFrame:
    """Give new overrides their file's ``checksum``, and older ones the ``path`` that has theirs now.

    ``overrides`` has `OVERRIDE_COLUMNS`, and a copy is returned. A new one has an empty ``checksum``.
    ``files`` are the paths that the source offers. An override whose file is not among them keeps its path.
    """
    offered = set(files)
    checksums_now = overrides.path.map(lambda path: file_checksum(path) if path in offered else "")
    checksums_now = checksums_now.astype(object)
    is_new = overrides.checksum == ""
    astray = overrides.checksum[~is_new & (checksums_now != overrides.checksum)]
    moved_to = astray.map(find_files(set(astray), files)).astype(object)
    return overrides.assign(
        path=moved_to.reindex(overrides.index).fillna(overrides.path),
        checksum=overrides.checksum.mask(is_new, checksums_now),
    )


@dataclass(frozen=True, eq=False)
class Earlier:
    """The cohort that ``folder`` holds. The defaults stand for none.

    Attributes:
        splits: Each woman's.
        overrides: With `OVERRIDE_COLUMNS`.
        paths: Of its images.
    """

    folder: Path
    info: CohortInfo | None = None
    splits: dict[str, str] = field(default_factory=dict)
    overrides: pd.DataFrame = field(default_factory=no_overrides)
    paths: frozenset[str] = frozenset()
    has_outcomes: bool = False

    @classmethod
    def at(cls, folder: Path) -> "Earlier":
        """Read the folder's cohort, if it has one, even if its replacement was interrupted."""
        marker = folder / COHORT_FOLDER.marker
        if not marker.exists():
            marker = set_aside(marker)
            if not marker.exists() or marker.stat().st_size == 0:
                return cls(folder)
        info = load_info(marker)
        tables = load_tables(folder, info.format_version)
        return cls(
            folder,
            info,
            splits=dict(tables["splits"].to_numpy()),
            overrides=with_states(tables["applied_overrides"], tables["images"]),
            paths=frozenset(tables["images"].path),
            has_outcomes=tables["exams"].columns.isin(OUTCOME_COLUMNS).any(),
        )

    def settings_with(self, given: IndexSettings, *, same_outcomes: bool) -> IndexSettings:
        """Return the settings that were given by name, and the earlier ones for the rest.

        ``same_outcomes`` says that no new table of outcomes was given.
        """
        if not self.info:
            return given
        held = _DESIGN
        if same_outcomes and self.info.outcomes_file:
            held = _DESIGN | _READING_OUTCOMES
        as_before = self.info.settings.model_dump(include=held - given.model_fields_set)
        return given.replace(**as_before)

    def outcomes_file(self) -> Path | None:
        """Return the table from which the cohort has its outcomes, if it has any. That must still exist.

        Raises:
            InputError: The cohort has outcomes, but their table is gone, or they are a public data set's.
        """
        if not (self.info and self.has_outcomes):
            return None
        path = Path(self.info.outcomes_file)
        if not path.is_file():
            dataset = self.info.settings.dataset
            needed = argument("dataset", dataset) if dataset else argument("outcomes")
            raise InputError(
                f"this cohort has outcomes, which would be lost; pass {needed} again, or use a new folder",
                self.folder,
            )
        return path

    def _merged_overrides(self, given: OverridesTable | None) -> pd.DataFrame:
        """Return the earlier overrides and the ``given`` ones, if any, with `OVERRIDE_COLUMNS`.

        A table replaces its own earlier overrides, and any of the files that it names. One that names no file
        clears them all.
        """
        held = self.overrides
        if given is None:
            return held
        if not given.named:  # A table with no rows clears them all.
            return given.actions
        # An action that is repeated keeps what was noted about its file the first time.
        actions = given.actions.copy()
        noted = actions[["path", "action"]].merge(held, how="left").set_axis(actions.index)
        for column in (*REVERSALS.values(), "checksum"):
            actions[column] = actions[column].mask(actions[column] == "", noted[column]).fillna("")
        is_replaced = held.path.isin(given.named) | (held.table == str(given.path.resolve()))
        return pd.concat([actions, held[~is_replaced]], ignore_index=True)

    def _check_absent(self, overridden: pd.Series, offered: set[str]) -> None:
        """Warn of each overridden path that is not offered. If most images have moved, refuse instead."""
        absent = overridden[~overridden.isin(offered)]
        most_have_moved = len(self.paths & offered) < len(self.paths) / 2
        if len(absent) and most_have_moved:
            raise InputError(
                f"the images have moved, and {absent.iloc[0]} with its override is not among them. Pass "
                f"{argument('overrides')} with a table of the new paths, which also names that one with no "
                "action",
                self.folder,
            )
        for path in absent.unique():
            log.warning("%s is gone; its override holds if it returns", path)

    def overrides_with(self, given: OverridesTable | None, files: list[str]) -> pd.DataFrame:
        """Return the overrides that hold now. One follows its file to a new path among ``files``.

        ``given`` is None if there is no new table. The result has `OVERRIDE_COLUMNS`, with a row for each
        path and action, in that order. Raises `InputError` if a file cannot be followed and most images have
        moved.
        """
        overrides = _following_their_files(self._merged_overrides(given), files)
        self._check_absent(overrides.path, set(files))
        overrides = overrides.sort_values(["path", "action"], kind="stable")
        return overrides.drop_duplicates(["path", "action"], ignore_index=True)

"""What holds when a cohort is indexed again: its split, outcomes, design and overrides."""

import logging
from contextlib import suppress
from dataclasses import dataclass, field
from hashlib import file_digest
from pathlib import Path

import pandas as pd

from mammo_io.cohort.folder import COHORT_FOLDER, CohortInfo, load_tables
from mammo_io.cohort.outcomes import OUTCOME_COLUMNS
from mammo_io.cohort.overrides import REVERSALS, OverridesTable, no_overrides, with_states
from mammo_io.cohort.settings import IndexSettings
from mammo_io.errors import InputError
from mammo_io.storage.descriptions import load_description
from mammo_io.storage.outputs import set_aside

_DESIGN = {"seed", "keep_detected", "min_followup", "kind", "screening"}
_READING_OUTCOMES = {"columns", "labels", "date_order", "trust_dates"}

log = logging.getLogger(__name__)


def _checksum(path: str) -> str:
    """Return the file's size and a digest of its bytes, or nothing if it cannot be read."""
    with suppress(OSError), Path(path).open("rb") as file:
        return f"{Path(path).stat().st_size} {file_digest(file, 'sha256').hexdigest()[:16]}"
    return ""


def _find(checksums: set[str], files: list[str]) -> dict[str, str]:
    """Return a file for each checksum that one has. Only those of the right size are read."""
    sizes = {checksum.split()[0] for checksum in checksums}
    found: dict[str, str] = {}
    for path in files if sizes else ():
        with suppress(OSError):
            if str(Path(path).stat().st_size) in sizes:
                found.setdefault(_checksum(path), path)
        if checksums <= found.keys():
            break
    return found


@dataclass(frozen=True, eq=False)
class Earlier:
    """The cohort that ``folder`` holds. The defaults stand for none."""

    folder: Path
    info: CohortInfo | None = None
    splits: dict[str, str] = field(default_factory=dict)
    overrides: pd.DataFrame = field(default_factory=no_overrides)
    paths: frozenset[str] = frozenset()
    has_outcomes: bool = False

    @classmethod
    def at(cls, folder: Path) -> "Earlier":
        """Also read a cohort whose replacement was interrupted."""
        marker = folder / COHORT_FOLDER.marker
        if not marker.exists():
            marker = set_aside(marker)
            if not (marker.exists() and marker.stat().st_size):
                return cls(folder)
        info = load_description(marker, CohortInfo, "mammo index")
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
        """Return the settings that were given, and the earlier ones for the rest."""
        if not self.info:
            return given
        held = _DESIGN | _READING_OUTCOMES if same_outcomes and self.info.outcomes_file else _DESIGN
        return given.model_copy(update=self.info.settings.model_dump(include=held - given.model_fields_set))

    def outcomes_file(self) -> Path | None:
        if not (self.info and self.has_outcomes):
            return None
        if not Path(self.info.outcomes_file).is_file():
            option = f"--dataset {self.info.settings.dataset}" if self.info.settings.dataset else "--outcomes"
            raise InputError(
                f"this cohort has outcomes, which would be lost; pass {option} again, or use a new folder",
                self.folder,
            )
        return Path(self.info.outcomes_file)

    def _merged(self, given: OverridesTable | None) -> pd.DataFrame:
        """A table replaces its own earlier overrides, and any of the files that it names."""
        held = self.overrides
        if given is None:
            return held
        if not given.named:
            return given.actions
        repeated = given.actions[["path", "action"]].merge(held, how="left").set_axis(given.actions.index)
        actions = given.actions.copy()
        for column in (*REVERSALS.values(), "checksum"):
            actions[column] = actions[column].mask(actions[column] == "", repeated[column]).fillna("")
        is_replaced = held.path.isin(given.named) | (held.table == str(given.path.resolve()))
        return pd.concat([actions, held[~is_replaced]], ignore_index=True)

    def overrides_with(self, given: OverridesTable | None, files: list[str]) -> pd.DataFrame:
        """Return the overrides that hold now. One follows its file to a new path among ``files``."""
        overrides = self._merged(given)
        offered = set(files)
        now = overrides.path.map(lambda path: _checksum(path) if path in offered else "").astype(object)
        is_astray = (now != overrides.checksum) & (overrides.checksum != "")
        moved_to = overrides.checksum[is_astray].map(_find(set(overrides.checksum[is_astray]), files))
        overrides = overrides.assign(
            path=moved_to.astype(object).reindex(overrides.index).fillna(overrides.path)
        )
        overrides = overrides.assign(checksum=overrides.checksum.mask(overrides.checksum == "", now))
        absent = overrides.path[~overrides.path.isin(offered)]
        if len(absent) and len(self.paths & offered) < len(self.paths) / 2:
            raise InputError(
                f"the images have moved, and {absent.iloc[0]} with its override is not among them. Pass "
                "--overrides with a table of the new paths, which also names that one with no action",
                self.folder,
            )
        for path in absent.unique():
            log.warning("%s is gone; its override holds if it returns", path)
        overrides = overrides.sort_values(["path", "action"], kind="stable")
        return overrides.drop_duplicates(["path", "action"], ignore_index=True)

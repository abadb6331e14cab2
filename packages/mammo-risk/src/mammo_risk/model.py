"""What every kind of risk model can do."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Literal

import pandas as pd

from mammo_io import InputError, argument
from mammo_io.cohort import AnySource, Cohort, IndexSettings, OpenSource, open_source
from mammo_io.models import ModelCard
from mammo_io.tables import DateOrder
from mammo_risk.factors import read_factors, with_factors

Split = Literal["train", "validation", "test", "all"]
Columns = Mapping[str, str] | Sequence[tuple[str, str]]


class Model(ABC):
    """A trained model that gives each exam a risk.

    Attributes:
        card: Its settings, and what it was trained on.
    """

    card: ModelCard

    @property
    def factor_names(self) -> list[str]:
        """The columns, such as age, that it takes besides the images."""
        return []

    @abstractmethod
    def save(self, folder: str | Path) -> None:
        """Write a folder for `load_model`.

        Args:
            folder: A model that it holds is replaced.
        """

    @abstractmethod
    def score_cohort(self, cohort: Cohort) -> pd.DataFrame:
        """Return the table of `predict` for all of a cohort's exams, with absolute paths in ``files``.

        Args:
            cohort: The exams to score.
        """

    @contextmanager
    def open(
        self,
        source: AnySource,
        *,
        factors: str | Path | None = None,
        columns: Columns = (),
        date_order: DateOrder | None = None,
        cache: str | Path | None = None,
        scratch_in: str | Path | None = None,
    ) -> Iterator[OpenSource]:
        """Read a source once, for several calls of `predict` within this block. `explain` takes its cohort.

        Args:
            source: As for `predict`.
            factors: A table of ``patient_id`` and the model's risk factors. It outranks the source's own.
            columns: Your name for each of our columns, in the manifest or the factors.
            date_order: How a manifest means 01/02/2020, if no other date in it settles that.
            cache: For a cohort's folder, where to keep each image's results instead of in it.
            scratch_in: For new images, where to make the temporary folder, which a cluster's workers must
                reach.
        """
        if factors and not self.factor_names:
            raise InputError(f"{argument('factors')}: this model was trained without any risk factor")
        reading = IndexSettings(keep_detected=True, kind=self.card.trained_on.image_kind)
        reading = reading.replace(columns=columns, date_order=date_order)
        given = read_factors(factors, self.factor_names, reading.columns) if factors else None
        tables = [given.table] if given else []
        with open_source(source, reading, cache=cache, scratch_in=scratch_in, other_tables=tables) as opened:
            if given:
                opened = replace(opened, cohort=with_factors(opened.cohort, given.values))
            yield opened

    def exams_to_score(self, opened: OpenSource, split: Split | None = None) -> Cohort:
        """Return the part of a source that `predict` scores.

        Args:
            opened: From `open`.
            split: As for `predict`.
        """
        if split == "all":
            return opened.cohort
        if split and opened.is_new:
            raise InputError(f"{argument('split')} needs a cohort, and this is not one; see `mammo index`")
        if split:
            return opened.cohort.only(split)
        if opened.origin == "cohort folder":
            return self.card.trained_on.new_part(opened.cohort)
        return opened.cohort

    def predict(
        self,
        source: AnySource | OpenSource,
        *,
        split: Split | None = None,
        factors: str | Path | None = None,
        columns: Columns = (),
        date_order: DateOrder | None = None,
    ) -> pd.DataFrame:
        """Return a row for each exam, as `mammo predict` writes it.

        Args:
            source: A cohort or its folder, a folder of DICOMs, a manifest, or a list of `Mammogram`s (see
                `open_source`). Also what `open` gave, to which only ``split`` applies.
            split: Which women of a cohort to score. By default a cohort's folder gives those whom the model
                has not seen, and a `Cohort`, such as ``cohort.only("test")``, gives all that it holds.
            factors: As for `open`.
            columns: As for `open`.
            date_order: As for `open`.

        Returns:
            ``patient_id`` and ``exam_id``; ``risk_1`` to ``risk_5``, or one ``score``; any outcomes;
            ``notes`` on how far to trust the row; the covariates; and, unless the source is a cohort's folder
            or a list, the ``files`` that were used.
        """
        if isinstance(source, OpenSource):
            return source.with_file_names(self.score_cohort(self.exams_to_score(source, split)))
        with self.open(source, factors=factors, columns=columns, date_order=date_order) as opened:
            return self.predict(opened, split=split)

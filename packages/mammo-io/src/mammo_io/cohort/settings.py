"""What a user decides about a cohort."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal

from pydantic import Field, field_validator

from mammo_io.image.dicom import ImageKind
from mammo_io.settings import Settings
from mammo_io.tables import DateOrder, Table, read_table

DatasetName = Literal["embed", "csaw-cc", "rsna", "vindr", "cbis-ddsm", "mirai"]


class IndexSettings(Settings):
    """Options of `index`.

    Attributes:
        seed: Decides the split of the women who have none yet.
        keep_detected: Keep recalled exams, and those in the six months before a diagnosis.
        date_order: The order of day, month and year in the tables' dates, where they do not show it.
        min_followup: Drop women with no diagnosis and fewer years than this after their first exam.
        columns: Our name for a column and the user's, such as ``{"patient_id": "MRN"}``, or such pairs.
        labels: A word in the ``label`` column, and 1 if it means cancer or else 0, such as
            ``{"M": 1, "B": 0}``, or such pairs.
        trust_dates: Take dates as they stand, even if they look like placeholders or do not fit the exams.
        dataset: The public data set whose layout the source has.
        kind: The one kind of image to use, since kinds are not comparable.
        screening: The women were not chosen by their outcome, so the cohort shows absolute risks.

    Examples:
        >>> IndexSettings(columns={"patient_id": "MRN"}).columns
        (('patient_id', 'MRN'),)
    """

    seed: int = 0
    keep_detected: bool = False
    date_order: DateOrder | None = None
    min_followup: float = Field(default=0, ge=0, le=100)
    columns: tuple[tuple[str, str], ...] = ()
    labels: tuple[tuple[str, Literal[0, 1]], ...] = ()
    trust_dates: bool = False
    dataset: DatasetName | None = None
    kind: ImageKind = "conventional"
    screening: bool = False

    @field_validator("columns", "labels", mode="before")
    @classmethod
    def _as_pairs(cls, given: object) -> object:
        """Take a mapping too. Pairs are what is stored, since settings must be hashable."""
        return tuple(given.items()) if isinstance(given, Mapping) else given

    def read_table(
        self, path: str | Path, required: Sequence[str], optional: Sequence[str], others: bool = True
    ) -> Table:
        """Read a table that the user supplies, in which ``columns`` says what our columns are called.

        Args:
            path: A CSV file or a spreadsheet.
            required: The columns that it must have, by our names.
            optional: Those that it may have.
            others: Whether to keep the remaining columns too.
        """
        return read_table(Path(path), required, optional, aliases=self.columns, others=others)

"""CBIS-DDSM: film scans, each filed as a patient of its own, among crops and masks of the lesions."""

import re
from contextlib import suppress
from pathlib import Path

import pandas as pd

from mammo_io.cohort.datasets.release import IMAGE_SUFFIX, Release, density_letters
from mammo_io.cohort.outcomes import SIDES, Outcomes, cancer_sides
from mammo_io.cohort.sources import Source, StatedFile
from mammo_io.cohort.splits import UNTESTED
from mammo_io.errors import InputError
from mammo_io.image.dicom import describe, open_dicom
from mammo_io.parallel import Work, parallel_map
from mammo_io.tables import Table

# What the data set calls a film, such as Mass-Training_P_00001_LEFT_CC. A lesion's name adds its number.
_NAME = re.compile(
    r"(?:(?:Mass|Calc)-(?P<set>Training|Test)_)?"
    r"(?P<woman>P_\d+)_(?P<side>LEFT|RIGHT)_(?P<view>CC|MLO)(?P<lesion>_\d+)?"
)
_LESION_WORD = re.compile("(?<![a-z])(mask|crop|roi)", re.IGNORECASE)
_PATH_IN_TABLE = r"^(?P<name>[^/]+)/[^/]+/(?P<series_uid>[^/]+)/"
_PATH_COLUMNS = ["image_file_path", "cropped_image_file_path", "roi_mask_file_path"]
_OPTIONAL = ["left_or_right_breast", "breast_density", *_PATH_COLUMNS]
_PATHOLOGY = {"malignant": 1.0, "benign": 0.0, "benign_without_callback": 0.0}


def _patient_id(path: str) -> str | None:
    """Return a DICOM's PatientID, empty text for a converted image, and None for any other file."""
    with suppress(InputError):  # Indexing meets the same damage, and gives the reason.
        dataset = open_dicom(Path(path))
        if dataset is not None:
            return describe(dataset, Path(path)).patient_id
        if IMAGE_SUFFIX.search(path):
            return ""
    return None


def _series_names(tables: list[Table]) -> dict[str, str]:
    """Return the PatientID of each series by its UID. Some conversions keep only that UID, as a folder."""
    names: dict[str, str] = {}
    for column in reversed(_PATH_COLUMNS):  # The whole film's name comes last, and so counts.
        for table in tables:
            parts = table.text(column).str.extract(_PATH_IN_TABLE).dropna()
            names |= dict(zip(parts["series_uid"], parts["name"], strict=True))
    return names


def _stated_file(path: str, patient_id: str | None, root: Path, series: dict[str, str]) -> StatedFile:
    """Return what a file's PatientID says of it or, if it was converted, what its path says.

    ``path`` lies under ``root``. ``patient_id`` is from `_patient_id`, and ``series`` from `_series_names`.
    An image that is not a whole film with a known name is ``ruled_out``.
    """
    if patient_id is None:
        return {"path": path}
    if patient_id:
        texts = [patient_id]
        is_called_lesion = False
    else:
        parts = Path(path).relative_to(root).parts
        texts = [series.get(part, part) for part in parts]
        is_called_lesion = any(_LESION_WORD.search(part) for part in parts[-2:])
    names = [name for name in map(_NAME.search, texts) if name]
    if not names:
        return {"path": path, "ruled_out": "neither its PatientID nor its path has a name of CBIS-DDSM"}
    if is_called_lesion or any(name["lesion"] for name in names):
        return {"path": path, "ruled_out": "a crop or mask of a lesion"}
    innermost = names[-1]
    return {
        "path": path,
        "patient_id": innermost["woman"],
        "exam_id": "1",
        "laterality": SIDES[innermost["side"].lower()],
        "view": innermost["view"],
        "split": "test" if any(name["set"] == "Test" for name in names) else UNTESTED,
    }


def _lesions(table: Table) -> pd.DataFrame:
    """Return each row's ``patient_id``, ``label`` (1.0 if malignant), ``side`` (L or R) and ``density``.

    ``density`` is the BI-RADS grade as a number. What is not stated is NaN.
    """
    return pd.DataFrame(
        {
            "patient_id": table.filled("patient_id"),
            "label": table.choices("pathology", _PATHOLOGY, "MALIGNANT or BENIGN").astype(float),
            "side": table.choices("left_or_right_breast", SIDES, "LEFT or RIGHT"),
            "density": table.numbers("breast_density"),
        }
    )


def _outcomes(tables: list[Table]) -> Outcomes:
    """Take one or more tables with a row for each lesion. A woman is a case if any of hers is malignant.

    She gets a ``label``, and as covariates her highest ``density`` and her ``cancer_side``.
    """
    lesions = pd.concat([_lesions(table) for table in tables], ignore_index=True)
    women = lesions.groupby("patient_id")[["label", "density"]].max()
    sides = cancer_sides(lesions.patient_id, lesions.side.where(lesions.label == 1))
    covariates = pd.DataFrame({"density": density_letters(women.density)}).assign(cancer_side=sides)
    return Outcomes(tables[0].path, women.label.reset_index(), covariates.reset_index())


def _read_tables(release: Release) -> list[Table]:
    """Read the tables that the user named, and all others that describe cases. There may be none."""
    named = [path for path in (release.source, release.outcomes) if path and path.is_file()]
    found = release.tables_named("[^.~].*_case_description_.*")
    paths = sorted({path.resolve() for path in named + found})
    return [release.read(path, ["patient_id", "pathology"], _OPTIONAL) for path in paths]


def _with_whole_women_tested(files: list[StatedFile], tables: list[Table]) -> list[StatedFile]:
    """Put a woman in the test set if any film of hers is. Masses and calcifications were split apart."""
    tested = {file["patient_id"] for file in files if file.get("split") == "test"}
    for table in tables:
        if "test_set" in table.path.name:
            tested.update(table.text("patient_id"))
    return [file | {"split": "test"} if file.get("patient_id") in tested else file for file in files]


def load(release: Release) -> Source:
    """Return the whole films, with labels if the download has its tables."""
    tables = _read_tables(release)
    series = _series_names(tables)
    root = release.root.resolve()
    patient_ids = parallel_map(_patient_id, release.files, Work("Reading names", processes_from=1500))
    files = [
        _stated_file(path, patient_id, root, series)
        for path, patient_id in zip(release.files, patient_ids, strict=True)
    ]
    return Source(
        _with_whole_women_tested(files, tables),
        _outcomes(tables) if tables else None,
        enriched=True,
        caveat="Every CBIS-DDSM woman has a finding on these films; the label says if it is malignant.",
    )

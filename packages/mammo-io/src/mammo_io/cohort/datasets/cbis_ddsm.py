"""CBIS-DDSM: film scans, each filed as a patient of its own, among crops and masks of the lesions."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd

from mammo_io.cohort.datasets.release import IMAGE_SUFFIX, Release, density_letters
from mammo_io.cohort.outcomes import SIDES, Outcomes, cancer_sides
from mammo_io.cohort.sources import Source
from mammo_io.cohort.splits import UNTESTED
from mammo_io.errors import InputError
from mammo_io.image.dicom import describe, open_dicom
from mammo_io.parallel import Work, parallel_map
from mammo_io.tables import Table

_NAME = re.compile(
    r"(?:(?:Mass|Calc)-(?P<set>Training|Test)_)?(?P<woman>P_\d+)_(?P<side>LEFT|RIGHT)_(?P<view>CC|MLO)(?P<lesion>_\d+)?"
)
_PART = re.compile("(?<![a-z])(mask|crop|roi)", re.IGNORECASE)
_PATHS = ["image_file_path", "cropped_image_file_path", "roi_mask_file_path"]
_OPTIONAL = ["left_or_right_breast", "breast_density", *_PATHS]
_PATHOLOGY = {"malignant": 1.0, "benign": 0.0, "benign_without_callback": 0.0}


def _patient_id(path: str) -> str | None:
    """Return a DICOM's PatientID, nothing for a converted image, and None for any other file."""
    with suppress(InputError):  # Indexing meets the same damage, and gives the reason.
        if (dataset := open_dicom(Path(path))) is not None:
            return describe(dataset, Path(path)).patient_id
        if IMAGE_SUFFIX.search(path):
            return ""
    return None


def _series_names(tables: list[Table]) -> dict[str, str]:
    """Return the PatientID of each series. Some conversions keep only the series' UID, as a folder."""
    names: dict[str, str] = {}
    for column in reversed(_PATHS):
        for table in tables:
            parts = table.text(column).str.extract(r"^([^/]+)/[^/]+/([^/]+)/").dropna()
            names |= dict(zip(parts[1], parts[0], strict=True))
    return names


def _stated(path: str, patient_id: str | None, root: Path, series: dict[str, str]) -> dict[str, Any]:
    if patient_id is None:
        return {"path": path}
    parts = Path(path).relative_to(root).parts
    texts = [patient_id] if patient_id else [series.get(part, part) for part in parts]
    names = [name for text in texts if (name := _NAME.search(text))]
    if not names:
        return {"path": path, "ruled_out": "neither its PatientID nor its path has a name of CBIS-DDSM"}
    name = names[-1]
    if any(one["lesion"] for one in names) or (not patient_id and _PART.search(" ".join(parts[-2:]))):
        return {"path": path, "ruled_out": "a crop or mask of a lesion"}
    return {
        "path": path,
        "patient_id": name["woman"],
        "exam_id": "1",
        "laterality": name["side"][0],
        "view": name["view"],
        "split": "test" if any(one["set"] == "Test" for one in names) else UNTESTED,
    }


def _outcomes(tables: list[Table]) -> Outcomes:
    lesions = pd.concat(
        (
            pd.DataFrame(
                {
                    "patient_id": table.filled("patient_id"),
                    "label": table.choices("pathology", _PATHOLOGY, "MALIGNANT or BENIGN").astype(float),
                    "side": table.choices("left_or_right_breast", SIDES, "LEFT or RIGHT"),
                    "density": table.numbers("breast_density"),
                }
            )
            for table in tables
        ),
        ignore_index=True,
    )
    women = lesions.groupby("patient_id")[["label", "density"]].max()
    sides = cancer_sides(lesions.patient_id, lesions.side.where(lesions.label == 1))
    covariates = women[[]].assign(density=density_letters(women.density), cancer_side=sides)
    return Outcomes(tables[0].path, women.label.reset_index(), covariates.reset_index())


def load(release: Release) -> Source:
    named = [path for path in (release.source, release.outcomes) if path and path.is_file()]
    paths = sorted({path.resolve() for path in (*named, *release.named("[^.~].*_case_description_.*"))})
    tables = [release.read(path, ["patient_id", "pathology"], _OPTIONAL) for path in paths]
    series = _series_names(tables)
    patient_ids = parallel_map(_patient_id, release.files, Work("Reading names", processes_from=1500))
    files = [
        _stated(path, patient_id, release.root.resolve(), series)
        for path, patient_id in zip(release.files, patient_ids, strict=True)
    ]
    outcomes = _outcomes(tables) if tables else None
    # The mass and calcification sets were split apart, so a woman can be on both sides.
    tested = {file["patient_id"] for file in files if file.get("split") == "test"}.union(
        *(table.text("patient_id") for table in release.tables if "test_set" in table.path.name)
    )
    return Source(
        [file | {"split": "test"} if file.get("patient_id") in tested else file for file in files],
        outcomes,
        enriched=True,
        caveat="Every CBIS-DDSM woman has a finding on these films; the label says if it is malignant.",
    )

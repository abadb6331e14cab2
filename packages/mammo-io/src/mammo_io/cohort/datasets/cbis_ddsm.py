"""CBIS-DDSM: film scans, each filed as a patient of its own, among crops and masks of the lesions."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd

from mammo_io.cohort.datasets.release import Release, density_letters
from mammo_io.cohort.outcomes import SIDES, Outcomes, cancer_sides
from mammo_io.cohort.sources import Source
from mammo_io.cohort.splits import UNTESTED
from mammo_io.dicom import describe, open_dicom
from mammo_io.errors import InputError
from mammo_io.parallel import parallel_map

_NAME = re.compile(
    r"(?:(?:Mass|Calc)-(?P<set>Training|Test)_)?(?P<woman>P_\d+)_(?P<side>LEFT|RIGHT)_(?P<view>CC|MLO)(?P<lesion>_\d+)?"
)
_PATHOLOGY = {"malignant": 1.0, "benign": 0.0, "benign_without_callback": 0.0}


def _stated(path: str) -> dict[str, Any]:
    with suppress(InputError):  # Indexing meets the same damage, and gives the reason.
        if (dataset := open_dicom(Path(path))) is not None:
            name = _NAME.match(describe(dataset, Path(path)).patient_id)
            if not name:
                return {"path": path, "ruled_out": "its PatientID is not one of CBIS-DDSM"}
            if name["lesion"]:
                return {"path": path, "ruled_out": "a crop or mask of a lesion"}
            stated = {"patient_id": name["woman"], "laterality": name["side"][0], "view": name["view"]}
            split = "test" if name["set"] == "Test" else UNTESTED
            return {"path": path, "exam_id": "1", **stated, "split": split}
    return {"path": path}


def _outcomes(release: Release, paths: list[Path]) -> Outcomes:
    tables = [
        release.read(path, ["patient_id", "pathology"], ["left_or_right_breast", "breast_density"])
        for path in paths
    ]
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
    return Outcomes(paths[0], women.label.reset_index(), covariates.reset_index())


def load(release: Release) -> Source:
    files = parallel_map(_stated, release.files, "Reading names")
    named = [path for path in (release.source, release.outcomes) if path and path.is_file()]
    paths = sorted({path.resolve() for path in (*named, *release.named(".*_case_description_.*"))})
    outcomes = _outcomes(release, paths) if paths else None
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

"""Whether the facts of acquisition give the outcome away."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from mammo_io import InputError
from mammo_io.cohort import Cohort
from mammo_io.cohort.acquisition import check_shortcuts, measure_shortcuts

WOMEN = 600


def cohort_of(exams, **facts):
    """Give each exam one image."""
    exams = exams.assign(patient_id=exams.index.astype(str), exam_id="1", split="train")
    usual = {"manufacturer": "A", "machine": "", "display": "", "rows": 100, "columns": 80, "spacing_mm": 0.1}
    usual |= {"laterality": "L", "view": "CC", "pixel_digest": ""}
    images = exams[["patient_id", "exam_id", "exam_date"]].assign(**usual | facts)
    return Cohort(None, images, exams, None, None, None, None, Path())


def labelled(rng):
    return pd.DataFrame({"label": (rng.random(WOMEN) < 0.3).astype(float), "exam_date": pd.Timestamp("2015")})


@pytest.mark.parametrize(
    ("column", "values", "fact"),
    [
        ("manufacturer", ["A", "B"], "the vendor"),
        ("machine", ["one", "two"], "the machine"),
        ("rows", [100, 140], "the image size"),
        ("spacing_mm", [0.07, 0.1], "the pixel size"),
        ("view", ["CC", "MLO"], "which views there are"),
    ],
)
def test_a_fact_that_goes_with_the_outcome_is_named_with_its_auc(column, values, fact):
    rng = np.random.default_rng(0)
    exams = labelled(rng)
    is_second = rng.random(WOMEN) < 0.15 + 0.7 * exams.label
    cohort = cohort_of(exams, **{column: np.take(values, is_second.astype(int))})
    [found] = measure_shortcuts(cohort)
    assert found.fact == fact and found.auc == pytest.approx(roc_auc_score(exams.label, is_second), abs=0.005)
    with pytest.raises(InputError, match=f"{fact} .*accept_shortcuts=True"):
        check_shortcuts(cohort, accepted=False)
    assert check_shortcuts(cohort, accepted=True) == (fact,)


def test_more_priors_for_cases_are_a_shortcut():
    cohort = cohort_of(labelled(np.random.default_rng(0)))
    earlier = cohort.images[cohort.exams.label == 1].assign(exam_id="0", exam_date=pd.Timestamp("2013"))
    cohort = Cohort(None, cohort.images, cohort.exams, None, None, None, None, Path(), other_images=earlier)
    assert check_shortcuts(cohort, accepted=True) == ("the number of priors",)


@pytest.mark.parametrize("seed", range(5))
def test_many_machines_and_a_common_end_of_follow_up_are_no_shortcut(seed):
    rng = np.random.default_rng(seed)
    start = rng.uniform(0, 8, WOMEN)
    diagnosis = rng.exponential(12, WOMEN)
    exams = pd.DataFrame(
        {
            "exam_date": pd.Timestamp("2010") + pd.to_timedelta(start * 365, "D"),
            "years_to_event": np.minimum(diagnosis, 8.5 - start),
            "event": (diagnosis < 8.5 - start).astype(float),
        }
    )
    found = measure_shortcuts(cohort_of(exams, machine=rng.integers(200, size=WOMEN).astype(str)))
    assert len(found) == 3 and max(shortcut.auc for shortcut in found) < 0.62


def test_cases_from_other_years_are_a_shortcut():
    rng = np.random.default_rng(0)
    exams = labelled(rng)
    exams["exam_date"] += pd.to_timedelta(rng.uniform(0, 1500, WOMEN) - 1000 * exams.label, "D")
    assert check_shortcuts(cohort_of(exams), accepted=True) == ("the date",)

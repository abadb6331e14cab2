import numpy as np
import pandas as pd
import pytest
from commands import mammo
from outcomes import simulated_predictions
from sklearn.metrics import roc_auc_score

from mammo_io import InputError
from mammo_io.cohort import Cohort
from mammo_risk.evaluation import assess, evaluate, read_predictions
from mammo_risk.predictions import RISK_COLUMNS
from mammo_risk.report import write_report


@pytest.fixture(scope="module")
def two():
    return simulated_predictions(300, 1, 0, (0.3, 2))


def metrics_of(table, **options):
    return assess({"m": table}, **options).metrics.set_index("metric")


def test_interval_matches_a_plain_bootstrap_and_ignores_repeats_and_order(two):
    table = two[0].rename(columns={"risk_5": "score", "event": "label"})
    rng, auc = np.random.default_rng(1), metrics_of(table).loc["auc"]
    draws = rng.integers(len(table), size=(400, len(table)))
    plain = [roc_auc_score(table.label.to_numpy()[rows], table.score.to_numpy()[rows]) for rows in draws]
    assert [auc.low, auc.high] == pytest.approx(np.percentile(plain, [2.5, 97.5]), abs=0.015)
    repeated = metrics_of(pd.concat([table] * 8).sample(frac=1, random_state=0)).loc["auc"]
    assert (repeated.low, repeated.high) == pytest.approx((auc.low, auc.high))


def test_differences_are_paired_on_the_shared_exams(two):
    good, poor = two
    found = assess({"poor": poor[:250][::-1], "good": good[20:], "same": good}, own_rows=True).differences
    found = found.set_index(["model", "reference", "metric"])
    better, shared = found.loc["good", "poor", "auc_5"], [metrics_of(t[20:250]).value["auc_5"] for t in two]
    assert better.difference == pytest.approx(shared[0] - shared[1]) and better.low > 0
    assert max(better.p, better.p_delong) < 0.05 and found.n["good", "poor", "c_index"] == 230
    assert found.loc[("same", "good", "c_index"), ["difference", "low", "high", "p"]].tolist() == [0, 0, 0, 1]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda t: t.assign(event=1 - t.event), "outcomes disagree"),
        (lambda t: t.assign(patient_id="x" + t.patient_id), "share no exam"),
        (lambda t: pd.concat([t, t]), "tell the rows apart"),
    ],
)
def test_models_that_cannot_be_paired_say_why(two, change, cause):
    assert cause in assess({"a": two[0], "b": change(two[1])}, own_rows=True).differences.remark.item()


def test_delong_needs_one_row_for_each_woman():
    assert (
        assess(dict(zip("ab", simulated_predictions(60, 2, 0, (1, 1)), strict=True)))
        .differences.p_delong.isna()
        .all()
    )


def test_subgroups_by_category_and_by_thirds(two):
    table = two[0].assign(age=np.r_[np.nan, 1:300].astype(str)).replace({"age": {"nan": ""}})
    table.loc[::7, "density"] = table.density[::7].str.lower()
    found = assess({"a": table, "b": two[1]}, by=["density", "age"]).metrics.query("metric == 'c_index'")
    a, b = (found[found.model == name].set_index("subgroup") for name in "ab")
    thirds = {"age: up to 100": 100, "age: over 100 to 200": 100, "age: over 200": 99, "age: missing": 1}
    assert a.n.filter(like="age").to_dict() == thirds and a.n.equals(b.n)
    assert a.value["density: C"] == metrics_of(two[0].query("density == 'C'")).value["c_index"]
    assert a.events.filter(like="density").sum() == a.events["all"]
    for column in ("patient_id", "name"):
        with pytest.raises(InputError, match=f"by='{column}'"):
            assess({"a": table.assign(name=table.patient_id)}, by=[column])


@pytest.mark.parametrize(
    ("years", "events", "remark"),
    [
        ([1, 2, 3], [0, 0, 0], "undefined: no cases"),
        ([1, 2, 3], [0, 0, 1], "undefined: nobody to compare"),
        ([2], [1], "nobody"),
    ],
)
def test_an_undefined_statistic_is_explained_and_the_report_appears(two, tmp_path, years, events, remark):
    table = two[0][: len(years)].assign(years_to_event=years, event=events)
    table["patient_id"] = "other " + table.patient_id
    metrics = evaluate({"few": table, "m": two[0]}, tmp_path, by=["density"]).query("subgroup == 'all'")
    few, many = metrics.query("metric == 'c_index'").itertuples()
    assert np.isnan(few.value) and remark in few.remark and many.low > 0.5
    assert remark in (tmp_path / "report.html").read_text()
    assert evaluate({"few": table}, tmp_path).value.isna().any()


def test_the_tie_rule_and_reversed_scores(two):
    tied = pd.DataFrame({"patient_id": ["a", "b"], "years_to_event": 5, "event": [1, 0], "score": [0.1, 0.9]})
    assert metrics_of(tied).value["c_index"] == 0
    found = metrics_of(two[0].assign(score=-two[0].risk_5).drop(columns="risk_1")).loc["c_index"]
    assert (
        found.value == pytest.approx(1 - metrics_of(two[0]).value["c_index"]) and "reversed" in found.remark
    )


def test_a_threshold_is_only_assumed_for_scores_between_0_and_1(two):
    table = two[0].assign(score=10 * two[0].risk_5).drop(columns="risk_1")
    assert "accuracy" not in metrics_of(table).index
    assert (
        metrics_of(table, threshold=5).value["accuracy"]
        == metrics_of(table.assign(score=table.risk_5)).value["accuracy"]
    )


def test_names_stay_text_and_no_woman_is_named(two, tmp_path):
    table = two[0].assign(
        patient_id="SECRET" + two[0].patient_id, group=np.resize(["<script>", "=1+1", "$\\x_&$"], 300)
    )
    evaluate({"=1+1": table, "<script>$\\x$": table, "_c": table}, tmp_path, by=["group"])
    page = (tmp_path / "report.html").read_text()
    assert "<script>" not in page and "&lt;script&gt;" in page and "://" not in page
    assert "\n'=1+1,all,c_index" in (tmp_path / "metrics.csv").read_text()
    assert "\n'=1+1,'=1+1," in (tmp_path / "report-tables/subgroups_1.csv").read_text()
    assert r"\$\textbackslash x\_\&\$" in (tmp_path / "report-tables/subgroups_1.tex").read_text()
    files = [file for file in tmp_path.rglob("*") if file.is_file()]
    assert not any(b"SECRET" in file.read_bytes() for file in files)
    assert {file.name for file in files} >= {
        f"{n}.{kind}" for n in ("roc", "calibration", "decision", "kaplan_meier") for kind in ("svg", "pdf")
    }


def test_another_programs_columns_and_files_of_one_name(two, tmp_path):
    for folder in "ab":
        (tmp_path / folder).mkdir()
        two[0].drop(columns=RISK_COLUMNS).assign(Prob=two[0].risk_5).rename(
            columns={"density": "Breast Density"}
        ).to_csv(tmp_path / folder / "p.csv")
    output = mammo(
        f"evaluate {tmp_path}/a/p.csv {tmp_path}/b/p.csv --column score=prob --by 'breast density' --out "
        f"{tmp_path}/r"
    )
    assert "a/p.csv" in output and "breast_density: A" in set(
        pd.read_csv(tmp_path / "r/metrics.csv").subgroup
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("patient_id,score\na,1", "no outcomes"),
        ("patient_id,label\na,1", "risk_1 to risk_5, or score"),
        ("patient_id,score,label\na,,1", "line 2: score"),
        ("patient_id,score,label\na,1,", "no row has a known outcome"),
        ("patient_id,score,years_to_event,event\na,1,-2,1", "negative"),
        ("patient_id,score,years_to_event,event\na,1,2,", "go together"),
    ],
)
def test_bad_predictions_are_refused(tmp_path, text, message):
    (tmp_path / "p.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        assess(read_predictions([tmp_path / "p.csv"]))


def test_few_cases_draw_a_remark_and_need_not_undefine_everything(two):
    table = (
        two[0].drop(columns=["risk_1", "event"]).assign(label=np.arange(300) < 3, score=np.arange(300) / 300)
    )
    assert "too narrow" in metrics_of(table).remark["auc"]
    healthy = metrics_of(table.assign(label=0)).value
    assert healthy["specificity"] == pytest.approx(151 / 300) and np.isnan(healthy["sensitivity"])


def test_a_rounded_zero_does_not_rule_the_slope(two):
    rounded = two[0].round({"risk_5": 2})
    rounded.loc[rounded.query("event == 1 and years_to_event < 5").risk_5.idxmin(), "risk_5"] = 0
    before, after = (metrics_of(table).value["calibration_slope_5"] for table in (two[0], rounded))
    assert after == pytest.approx(before, rel=0.25)


def test_rounded_or_cut_times_and_single_views_still_pair(two):
    good, poor = two
    cut = poor.assign(
        years_to_event=poor.years_to_event.clip(upper=5).round(1),
        event=poor.event * (poor.years_to_event <= 5),
    )
    views = pd.concat(poor.assign(laterality=side, view="CC") for side in "LR")
    found = assess({"good": good, "cut": cut, "views": views}).differences.query("metric == 'c_index'")
    assert found.n.tolist() == [300, 600, 600] and (found.high[:2] < 0).all()


def test_text_that_one_woman_alone_has_is_pooled(two):
    table = two[0].assign(site_id=["Ann", "Bea", *["None"] * 298])
    assert set(metrics_of(table, by=["site_id"]).subgroup) == {"all", "site_id: None", "site_id: other"}
    with pytest.raises(InputError, match="must not name"):
        assess({"a": table.assign(accession_number=range(300))}, by=["accession_number"])


def test_a_named_score_comes_first_and_an_input_is_never_replaced(two, tmp_path):
    (file := tmp_path / "report-figures/p.csv").parent.mkdir()
    two[0].assign(mine=1 - two[0].risk_5).to_csv(file)
    assert "reversed" in mammo(f"evaluate {file} --column score=mine --out {tmp_path}/r")
    assert "this is an input" in mammo(f"evaluate {file} --out {tmp_path}", status=1)


@pytest.mark.parametrize(
    ("change", "message"), [({"event": 2}, "0 or 1"), ({"years_to_event": 900}, "in days")]
)
def test_a_table_from_python_is_checked_too(two, change, message):
    with pytest.raises(InputError, match=message):
        assess({"m": two[0].assign(**change)})


def test_tables_and_paths_give_the_same_figures(two, tmp_path):
    table = two[0].rename(columns={"density": "Breast Density"})
    table.rename(columns={"patient_id": "MRN"}).to_csv(file := tmp_path / "model.csv", index=False)
    expected = assess(table, by="Breast Density").metrics
    for given in (str(file), [file], {"model": str(file)}):
        found = assess(given, by="Breast Density", columns={"patient_id": "MRN"}).metrics
        assert found.value.tolist() == pytest.approx(expected.value.tolist(), nan_ok=True)
        assert set(found.model) == {"model"} and "breast_density: A" in set(found.subgroup)
    mixed = assess({"file": file, "table": two[1]}, columns={"patient_id": "MRN"})
    assert list(mixed.models) == ["file", "table"] and mixed.files == [file]
    with pytest.raises(InputError, match="tables need names"):
        assess(two)
    with pytest.raises(InputError, match="is for files"):
        assess(table, columns={"score": "risk_1"})


def test_the_library_never_replaces_an_input(two, tmp_path):
    two[0].to_csv(file := tmp_path / "metrics.csv")
    with pytest.raises(InputError, match="this is an input"):
        evaluate(str(file), str(tmp_path))
    with pytest.raises(InputError, match="this is an input"):
        write_report(assess(file), str(tmp_path))


def test_names_do_not_steer_the_report(two, tmp_path):
    table = two[0].drop(columns=RISK_COLUMNS).assign(score=-two[0].risk_5, **{"site: kind": two[0].density})
    evaluate({"Cox: mine": table, "Acquisition alone": table}, tmp_path, by="site: kind")
    page = (tmp_path / "report.html").read_text()
    assert "<h2>By site: kind</h2>" in page
    assert "The Cox models" not in page and "never looks at an image" not in page


def test_a_cohorts_baselines_are_added_and_never_displace_a_model(tmp_path):
    mammo(f"simulate {tmp_path}/s --women 24 --size 64x48 --seed 2")
    mammo(f"index {tmp_path}/s/dicom --outcomes {tmp_path}/s/outcomes.csv --out {tmp_path}/c")
    cohort = Cohort.load(tmp_path / "c")
    flat = cohort.only("test").exams.assign(score=0.5)
    assessment = assess(flat, cohort=str(tmp_path / "c"))
    assert "Cox: age_at_entry" in assessment.cox_models and "Cox: age_at_entry" in assessment.models
    with pytest.raises(InputError, match="a baseline from the cohort has this name"):
        assess({"Cox: age_at_entry": flat}, cohort=cohort)

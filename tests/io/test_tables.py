import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mammo_io import InputError
from mammo_io.tables import RecordGroups, parse_dates, read_table, write_table


@pytest.fixture
def table_of(tmp_path):
    def saved(text, encoding="utf-8"):
        (tmp_path / "t.csv").write_bytes(text.encode(encoding))
        return read_table(tmp_path / "t.csv", ["patient_id"])

    return saved


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "text",
    [
        "patient_id,size\n007,0.5\nMüller,2\n",
        "Patient ID;Size;\r\n007;0,5;\r\n;;\r\nMüller;2;\r\n",
        'Export of 2020\n\n"PATIENTID"\t"SIZE"\n"007"\t 0.5\n"Müller"\t2',
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(table_of, text, encoding):
    table = table_of(text, encoding)
    assert table.text("patient_id").tolist() == ["007", "Müller"]
    assert table.numbers("size").tolist() == [0.5, 2]


def test_valid_utf_8_is_never_taken_for_another_encoding(table_of):
    table = table_of("patient_id,view\nA01,CC\n弛雕晶栗弛雕,MLO\nMu\u0308ller,CC")
    assert table.text("patient_id").tolist() == ["A01", "弛雕晶栗弛雕", "Müller"]


def test_an_alias_displaces_a_column_that_has_our_name(tmp_path):
    (tmp_path / "t.csv").write_text("patient_id,M.R.N.,x\n1,007,2")
    table = read_table(tmp_path / "t.csv", ["patient_id"], aliases=[("patient_id", "mrn"), ("path", "x")])
    assert table.cells.to_dict("records") == [{"original_patient_id": "1", "patient_id": "007", "x": "2"}]


def test_a_workbook_with_a_cover_sheet_reads(tmp_path):
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        pd.DataFrame({"about": ["a study"]}).to_excel(book, sheet_name="cover")
        rows = pd.DataFrame({"patient_id": ["007", 8], "day": [pd.Timestamp("2020-03-04"), None]})
        rows.to_excel(book, sheet_name="women", startrow=2, index=False)
    table = read_table(tmp_path / "t.xlsx", ["patient_id"])
    assert table.text("patient_id").tolist() == ["007", "8"]
    assert parse_dates(table, ["day"], None).day.tolist() == [pd.Timestamp("2020-03-04"), pd.NaT]


@pytest.mark.parametrize(
    "spelling",
    ["%Y-%m-%d", "%Y%m%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%d-%b-%y", "%B %d %Y", "%FT%T"],
)
def test_date_spellings(table_of, spelling):
    days = pd.to_datetime(["2020-03-04", "2019-11-25"])
    table = table_of("patient_id,day\n" + "\n".join(f"a,{day:{spelling}}" for day in days))
    assert parse_dates(table, ["day"], None).day.tolist() == days.tolist()


def test_a_year_of_two_digits_is_past(table_of):
    assert parse_dates(table_of("patient_id,day\na,15/03/75"), ["day"], None).day[2].year == 1975


def test_a_workbooks_errors_stay_text(tmp_path):
    pd.DataFrame({"patient_id": ["a", "b"], "x": ["#N/A", "#REF!"]}).to_excel(tmp_path / "t.xlsx")
    with pytest.raises(InputError, match="line 3: x '#REF!'"):
        read_table(tmp_path / "t.xlsx", ["patient_id"]).numbers("x")


def test_an_ambiguous_date_names_its_line_and_the_option(table_of):
    table = table_of("patient_id,day\na,2020-01-01\nb,03/04/2020")
    with pytest.raises(InputError, match=r"line 3: day '03/04/2020'.*`date_order='day-first'`"):
        parse_dates(table, ["day"], None)
    assert parse_dates(table, ["day"], "day-first").day[3].month == 4


@pytest.mark.parametrize(
    "day", ["2020", "March 2020", "43900", "2020-02-30", "2020-13-01", "20-03-15", "soon"]
)
def test_what_is_not_a_whole_date_is_refused(table_of, day):
    with pytest.raises(InputError, match="not a date"):
        parse_dates(table_of(f"patient_id,day\na,{day}"), ["day"], None)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no column called patient_id"),
        ("patient_id,x", "no rows"),
        ("patient_id,x,X\na,1,2", "two columns are called x"),
        ("patient_id,x\na,0,5", "line 2 has more cells"),
        ('patient_id,x\na,"1\nb,2', "line 2 has a misplaced or unclosed quote"),
        ('patient_id,x\na,"1,234"', "ambiguous"),
        ("patient_id;x\na;10,5\nb;2.000", "line 3: x '2.000' is ambiguous"),
        ("patient_id,x\na,inf", "not a number"),
    ],
)
def test_bad_tables_are_refused(table_of, text, message):
    with pytest.raises(InputError, match=message):
        table_of(text).numbers("x")


@given(st.text("=+-@'1a,\";é", min_size=1))
def test_text_survives_writing_and_is_no_formula(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "written.csv"
    write_table(pd.DataFrame({"site": [text], "n": [-1.5]}), path)
    assert read_table(path, ["site"]).cells.to_numpy().tolist() == [[text, "-1.5"]]
    cell = pd.read_csv(path, dtype=str).site[0]
    assert cell[0] not in "=+-@" or cell[1:].replace(",", "").isdigit()


def test_tables_are_written_and_read_by_string_paths(tmp_path):
    path = f"{tmp_path}/new/t.csv"
    write_table(pd.DataFrame({"patient_id": ["007"]}), path)
    assert read_table(path, ["patient_id"]).text("patient_id").tolist() == ["007"]


def test_groups_of_records_count_from_either_end():
    groups = RecordGroups(pd.DataFrame({"woman": ["b", "a", "b"]}), ["woman"])
    assert groups[-1] == groups[1] and groups[-2] == groups[0]
    with pytest.raises(IndexError):
        groups[-3]

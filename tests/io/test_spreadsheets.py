"""What spreadsheets do to a table."""

from datetime import datetime
from zipfile import ZipFile

import pytest
from openpyxl import Workbook

from mammo_io import InputError
from mammo_io.tables import parse_dates, read_table

HEADER = ["patient_id", "label"]


@pytest.fixture
def book_of(tmp_path):
    def saved(hidden=(), edit=None, **sheets):
        book = Workbook()
        for name, rows in sheets.items():
            sheet = book.create_sheet(name)
            sheet.sheet_state = "hidden" if name in hidden else "visible"
            for row in rows:
                sheet.append(row)
        book.save(tmp_path / "draft.xlsx")
        with ZipFile(tmp_path / "draft.xlsx") as draft, ZipFile(tmp_path / "t.xlsx", "w") as final:
            for name in draft.namelist():
                final.writestr(name, edit(draft.read(name)) if edit else draft.read(name))
        return read_table(tmp_path / "t.xlsx", ["patient_id"], ["label"])

    return saved


def test_hidden_sheets_notes_and_copies_are_passed_over(book_of):
    rows = [HEADER, ["a", 1], ["b", 0]]
    notes = [["patient_id", "remark"], ["a", "moved"]]
    table = book_of(["old"], old=[HEADER, ["a", 0]], template=[HEADER], notes=notes, now=rows, copy=rows)
    assert table.flags("label").tolist() == [1, 0]
    with pytest.raises(InputError, match="only the hidden sheet 'old'"):
        book_of(["old"], old=rows)


@pytest.mark.parametrize("second", [[HEADER, ["b", 0]], [HEADER, ["a", 0]], [["patient_id"], ["b"]]])
def test_two_sheets_that_both_count_are_refused(book_of, second):
    with pytest.raises(InputError, match="the sheets 'cases' and 'others'"):
        book_of(cases=[HEADER, ["a", 1]], others=second)


def test_a_formula_counts_only_with_its_stored_value(book_of):
    def storing(value, kind=b""):
        def edit(content):
            content = content.replace(b"<v />", b"<v></v>").replace(b"<v/>", b"<v></v>")
            return content.replace(b"<v></v>", b"<v>%b</v>" % value).replace(b'r="B3"', b'r="B3"' + kind)

        return edit

    rows = [HEADER, ["a", 0], ["b", "=1-B2"]]
    assert book_of(edit=storing(b"1"), women=rows).text("label").tolist() == ["0", "1"]
    assert book_of(edit=storing(b"", b' t="str"'), women=rows).text("label").tolist() == ["0", ""]
    for edit in (None, storing(b"0")):  # Some libraries store 0 for every formula.
        with pytest.raises(InputError, match=r"line 3: label .* is a formula with no stored value"):
            book_of(edit=edit, women=rows)
    assert len(book_of(women=[HEADER, ["a", 0], ["Total", "=SUM(B2:B2)"]]).cells) == 1


def test_a_totals_row_may_be_named_in_the_first_column(book_of):
    table = book_of(women=[["No.", *HEADER], [1, 2, 0], [2, 1, 1], ["Total", 2, 1]])
    assert table.text("patient_id").tolist() == ["2", "1"]


@pytest.mark.parametrize(
    "woman", ["1.23457E+11", "1,23457E+11", "1E+15", 1234567890123450, "#REF!", "####", "N/A"]
)
def test_an_identifier_that_could_stand_for_several_women_is_refused(book_of, woman):
    assert book_of(women=[HEADER, [123456700001, 1], ["12E5", 0]]).text("patient_id")[2] == "123456700001"
    with pytest.raises(InputError, match="line 3: patient_id"):
        book_of(women=[HEADER, ["a", 1], [woman, 0]])


def test_long_identifiers_that_all_end_in_zeros_were_rounded(book_of):
    rounded = [[f"98765432109876{n}0", 0] for n in range(4)]
    assert len(book_of(women=[HEADER, *rounded, ["9876543210987651", 1]]).cells) == 5
    with pytest.raises(InputError, match="keeps only 15 digits"):
        book_of(women=[HEADER, *rounded])


@pytest.mark.parametrize(
    "rows",
    [
        [["a", datetime(2017, 2, 11), None], ["b", "25/06/2017", None]],
        [["a", "2017-02-11", None], ["b", "6/25/2017", None]],
        [["a", datetime(2017, 2, 11), "31/12/2022"]],
    ],
)
def test_half_converted_dates_are_refused(book_of, rows):
    header = ["patient_id", "one", "other"]
    with pytest.raises(InputError, match=r"line 2: one .* day and month swapped"):
        parse_dates(book_of(women=[header, *rows]), header[1:], None)
    # A date cell past the 12th shows that the spreadsheet read them the right way round.
    table = book_of(women=[header, *rows, ["c", datetime(2018, 3, 20), None]])
    assert parse_dates(table, header[1:], None).one[2] == datetime(2017, 2, 11)

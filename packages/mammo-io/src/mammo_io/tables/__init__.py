"""Tables as people save them, and tables that are safe to open in a spreadsheet."""

from mammo_io.tables.dates import DateOrder, parse_dates
from mammo_io.tables.files import check_aliases, read_table
from mammo_io.tables.headers import Aliases
from mammo_io.tables.records import Record, RecordGroups
from mammo_io.tables.table import MISSING, Table, letters, plain_numbers
from mammo_io.tables.writing import write_table

__all__ = [
    "MISSING",
    "Aliases",
    "DateOrder",
    "Record",
    "RecordGroups",
    "Table",
    "check_aliases",
    "letters",
    "parse_dates",
    "plain_numbers",
    "read_table",
    "write_table",
]

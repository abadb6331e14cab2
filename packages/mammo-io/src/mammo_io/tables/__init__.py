"""Tables as people save them, and tables that are safe to open in a spreadsheet."""

from mammo_io.tables.dates import DateOrder, parse_dates
from mammo_io.tables.files import Aliases, check_aliases, read_table
from mammo_io.tables.table import Table
from mammo_io.tables.writing import write_table

__all__ = [
    "Aliases",
    "DateOrder",
    "Table",
    "check_aliases",
    "parse_dates",
    "read_table",
    "write_table",
]

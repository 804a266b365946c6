"""The one reader and writer of CSV and Excel files."""

from .cells import MOST_BYTES
from .reader import read_sheet
from .sheet import BadRows, Column, RowProblem, Sheet, SheetRow
from .writer import MEDIA_TYPES, attachment, write_csv, write_xlsx

__all__ = [
    "MEDIA_TYPES",
    "MOST_BYTES",
    "BadRows",
    "Column",
    "RowProblem",
    "Sheet",
    "SheetRow",
    "attachment",
    "read_sheet",
    "write_csv",
    "write_xlsx",
]

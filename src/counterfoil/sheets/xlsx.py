"""Excel workbooks, as a stream of sparse rows.

openpyxl's reader is not used: it pads sparse rows, loads styles and strings without a bound, and reads a
formula that was never calculated as an empty cell.
"""

import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from xml.parsers.expat import ExpatError

from counterfoil.kernel.errors import Invalid

from .cells import LAST_COLUMN, LAST_ROW, Cell, Damaged, Date, Grid, Row, number_format, numeric_cell, trim
from .zipped_xml import Attributes, ZippedXml

_ESCAPES = re.compile(r"(?:_x[0-9A-Fa-f]{4}_)+")
_UNCALCULATED = Damaged("holds a formula with no result; open the file in Excel and save it again")


@contextmanager
def _reporting_damage() -> Iterator[None]:
    try:
        yield
    except LookupError:
        raise Invalid(
            "file", "is not an xlsx workbook, or parts of it are missing; save it as xlsx"
        ) from None
    except (zipfile.BadZipFile, zlib.error, ExpatError, ValueError, EOFError, RuntimeError) as error:
        raise Invalid("file", f"is not a readable xlsx workbook ({str(error)[:200]})") from None


def read_xlsx(data: bytes) -> Iterator[Grid]:
    with _reporting_damage():
        parts = ZippedXml(data)
        _, book = parts.links("", "officeDocument").popitem()
        worksheets = parts.links(book, "worksheet")
        strings = _Text()
        for path in parts.links(book, "sharedStrings").values():
            list(parts.parse(path, strings.opened, strings.closed))
        formats = [each for path in parts.links(book, "styles").values() for each in _formats(parts, path)]
        from_1904 = False
        for tag, attributes in parts.scan(book, "workbookPr", "sheet"):
            if tag == "workbookPr":
                from_1904 = attributes.get("date1904") in ("1", "true")
            elif attributes.get("state", "visible") == "visible":
                link = next((value for name, value in attributes.items() if name.endswith(":id")), "")
                if link in worksheets:
                    worksheet = _Worksheet(strings.shared, formats or [""], from_1904)
                    yield Grid(attributes["name"], worksheet.rows(parts, worksheets.pop(link)))


def _formats(parts: ZippedXml, path: str) -> list[str]:
    """Each cell style's number format."""
    custom: dict[str, str] = {}
    formats: list[str] = []
    section = ""
    for tag, attributes in parts.scan(path, "numFmts", "cellStyleXfs", "cellXfs", "dxfs", "numFmt", "xf"):
        format_id = attributes.get("numFmtId", "0")
        if tag not in ("numFmt", "xf"):
            section = tag
        elif section == "numFmts":
            custom[format_id] = attributes["formatCode"]
        elif section == "cellXfs":
            formats.append(number_format(int(format_id), custom.get(format_id)))
    return formats


@lru_cache(maxsize=LAST_COLUMN)
def _position(letters: str) -> int:
    if not re.fullmatch("[A-Z]{1,3}", letters):
        raise ValueError("a cell has no valid address")
    return sum((ord(letter) - 64) * 26**power for power, letter in enumerate(reversed(letters))) - 1


def _unescape(text: str) -> str:
    return trim(_ESCAPES.sub(_characters, text) if "_x" in text else text)


def _characters(escapes: re.Match[str]) -> str:
    """Each escape is a UTF-16 unit, so an emoji or a rare Chinese character takes two."""
    return bytes.fromhex(re.sub("[_x]", "", escapes[0])).decode("utf-16-be", "surrogatepass")


class _Text:
    """Joins the runs of a string, leaving out its phonetic guide."""

    def __init__(self) -> None:
        self.shared: list[str] = []
        self._runs: list[str] = []
        self._phonetic = False

    def opened(self, tag: str, _: Attributes) -> None:
        if tag == "rPh":
            self._phonetic = True

    def closed(self, tag: str, text: str) -> None:
        if tag == "t" and not self._phonetic:
            self._runs.append(text)
        elif tag == "rPh":
            self._phonetic = False
        elif tag == "si":
            self.shared.append(self.take())

    def take(self) -> str:
        text, self._runs = "".join(self._runs), []
        return _unescape(text)


class _Worksheet:
    def __init__(self, strings: list[str], formats: list[str], from_1904: bool) -> None:
        self._strings, self._formats, self._from_1904 = strings, formats, from_1904
        self._inline = _Text()
        self._finished: list[Row] = []
        self._cells: dict[int, Cell] = {}
        self._number, self._position = 0, -1
        self._attributes: Attributes = {}
        self._value: str | None = None
        self._formula = False

    def rows(self, parts: ZippedXml, path: str) -> Iterator[Row]:
        with _reporting_damage():
            for _ in parts.parse(path, self._opened, self._closed):
                yield from self._finished
                self._finished.clear()

    def _opened(self, tag: str, attributes: Attributes) -> None:
        if tag == "c":
            address = attributes.get("r")
            self._position = _position(address.rstrip("0123456789")) if address else self._position + 1
            if self._position >= LAST_COLUMN:
                raise ValueError(f"row {self._number} has more than {LAST_COLUMN:,} columns")
            self._attributes, self._value, self._formula = attributes, None, False
        elif tag == "row":
            number = int(attributes.get("r", self._number + 1))
            if not self._number < number <= LAST_ROW:
                raise ValueError(f"row {number} is out of order or past Excel's last row")
            self._number, self._position = number, -1
        elif tag == "rPh":
            self._inline.opened(tag, attributes)

    def _closed(self, tag: str, text: str) -> None:
        if tag == "v":
            self._value = text
        elif tag == "c":
            if cell := self._cell():
                self._cells[self._position] = cell
        elif tag == "f":
            self._formula = True
        elif tag != "row":
            self._inline.closed(tag, text)
        elif self._cells:
            self._finished.append((self._number, self._cells))
            self._cells = {}

    def _cell(self) -> Cell:
        kind, value = self._attributes.get("t", "n"), self._value
        if kind == "inlineStr":
            return self._inline.take()
        if kind == "str" and value is not None:
            return _unescape(value)
        if not value:
            return _UNCALCULATED if self._formula else ""
        if kind == "n":
            return numeric_cell(
                float(value), self._formats[int(self._attributes.get("s", 0))], self._from_1904
            )
        if kind == "s":
            return self._strings[int(value)]
        if kind == "b":
            return "TRUE" if value == "1" else "FALSE"
        return Date(value) if kind == "d" else Damaged(f"holds the error {value[:20]}")

"""Streams batches of rows out as CSV or xlsx, holding one batch at a time."""

import asyncio
import csv
import io
import tempfile
from collections.abc import AsyncIterable, AsyncIterator, Iterable, Sequence
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path
from typing import Any

from counterfoil.kernel.wire import Reply

from .cells import LAST_ROW
from .delimited import FORMULA_START

MEDIA_TYPES = {
    "csv": "text/csv; charset=utf-8",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
}

Value = str | int | Decimal | datetime | date | None
Batch = Sequence[Sequence[Value]]


def attachment(name: str, format: str, headers: Sequence[str], batches: AsyncIterable[Batch]) -> Reply:
    """A download in one of `MEDIA_TYPES`. `name` is ours, never a user's text."""
    write = write_csv if format == "csv" else write_xlsx
    saved_as = {"content-disposition": f'attachment; filename="{name}.{format}"', "cache-control": "no-store"}
    return Reply(MEDIA_TYPES[format], write(headers, batches), headers=saved_as)


async def write_csv(headers: Sequence[str], batches: AsyncIterable[Batch]) -> AsyncIterator[bytes]:
    # Without the byte order mark, Excel reads the file in the local code page.
    yield b"\xef\xbb\xbf" + _csv_lines([headers])
    async for batch in batches:
        yield await asyncio.to_thread(_csv_lines, batch)


def _csv_lines(rows: Iterable[Sequence[Value]]) -> bytes:
    lines = io.StringIO()
    # Every cell is quoted: an Excel that splits on semicolons must not find a formula after one.
    csv.writer(lines, quoting=csv.QUOTE_ALL).writerows(map(_csv_text, row) for row in rows)
    return lines.getvalue().encode(errors="replace")


def _csv_text(value: Value) -> str:
    if isinstance(value, str):
        return f"'{value}" if FORMULA_START.match(value) else value
    if isinstance(value, datetime):
        return f"{value:%Y-%m-%d %H:%M:%S}"
    if isinstance(value, Decimal):
        return f"{value:f}"
    return "" if value is None else str(value)


async def write_xlsx(
    headers: Sequence[str], batches: AsyncIterable[Batch], rows_per_worksheet: int = LAST_ROW - 1
) -> AsyncIterator[bytes]:
    """Rows wait in temporary files, and the first byte leaves once the last row is written."""
    with tempfile.TemporaryDirectory(prefix="counterfoil-", ignore_cleanup_errors=True) as folder:
        path = Path(folder, "export.xlsx")
        workbook = await asyncio.to_thread(_Workbook, path, headers, rows_per_worksheet)
        try:
            async for batch in batches:
                await asyncio.to_thread(workbook.add, batch)
            await asyncio.to_thread(workbook.finish)
        finally:
            workbook.release()
        with path.open("rb") as file:
            while chunk := await asyncio.to_thread(file.read, 2**18):
                yield chunk


class _Workbook:
    def __init__(self, path: Path, headers: Sequence[str], rows_per_worksheet: int) -> None:
        import xlsxwriter

        options = {"constant_memory": True, "tmpdir": path.parent, "remove_timezone": True, "use_zip64": True}
        self._book = xlsxwriter.Workbook(path, options)
        self._headers, self._rows_per_worksheet = headers, rows_per_worksheet
        self._formats: dict[str, Any] = {}
        self._start_worksheet()

    def add(self, batch: Batch) -> None:
        for row in batch:
            if self._row == self._rows_per_worksheet:
                self._start_worksheet()
            self._row += 1
            for position, value in enumerate(row):
                if value is not None:
                    self._write(position, value)

    def finish(self) -> None:
        self._book.close()

    def release(self) -> None:
        """An abandoned export would otherwise keep its row files open."""
        for sheet in self._book.worksheets():
            sheet.row_data_fh.close()

    def _start_worksheet(self) -> None:
        self._sheet, self._row = self._book.add_worksheet(), 0
        self._sheet.freeze_panes(1, 0)
        self._sheet.set_column(0, len(self._headers) - 1, 21)  # A narrower date shows as ####.
        for position, header in enumerate(self._headers):
            self._write(position, header)

    def _format(self, code: str) -> Any:
        if code not in self._formats:
            self._formats[code] = self._book.add_format({"num_format": code})
        return self._formats[code]

    def _write(self, position: int, value: str | int | Decimal | date) -> None:
        sheet, row = self._sheet, self._row
        if isinstance(value, date):
            code = "yyyy-mm-dd hh:mm:ss" if isinstance(value, datetime) else "yyyy-mm-dd"
            sheet.write_datetime(row, position, value, self._format(code))
            return
        text = value.encode(errors="replace").decode() if isinstance(value, str) else _csv_text(value)
        if isinstance(value, bool):
            sheet.write_boolean(row, position, value)
        elif not isinstance(value, str) and len(text.lstrip("-").replace(".", "")) <= 15:
            # Excel keeps 15 digits, so a longer number goes out as text.
            code = f"0.{'0' * len(text.partition('.')[2])}".rstrip(".")
            sheet.write_number(row, position, value, self._format(code))
        elif text.startswith("<r>"):
            # XlsxWriter would take this for its own markup and write it unescaped.
            sheet.write_rich_string(row, position, "<", "r", text[2:], self._format("@"))
        else:
            sheet.write_string(row, position, text, self._format("@"))

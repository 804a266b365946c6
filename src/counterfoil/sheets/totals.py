"""Rows that sum up or sign off a table, and are not data."""

import re
from bisect import bisect
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

from counterfoil.kernel.money import to_major

from .cells import Cell, narrow
from .headers import label
from .sheet import RowProblem, SheetRow

_CHINESE = re.compile(
    r"(本页|金额)?([合总共小總][计計]|总合计|汇总|总额|总金额)(金额|人民币)?(大写|小写)?(共?\d+[人条笔项]|元)?"
)
_ENGLISH = re.compile(r"(grand|sub)?totals?(amount)?|sum")
_PARTIAL = re.compile("小|本页|sub")
_FILLER = re.compile(r"[-—–/]*|共?\s*\d+\s*([人条笔项]|items?|rows?|people)")
_SIGN_OFF = re.compile(
    r"((制表|填表|审核|审批|复核|经办|负责|备注|说明)\S{0,4}|注(意|意事项|释|\d)?"
    r"|notes?\d?|(prepared|approved) by)\s*:",
    re.I,
)


class Total(NamedTuple):
    row: SheetRow
    partial: bool


def total_label(first: Cell, identity: Sequence[Cell]) -> str | None:
    """The word that makes a row a total, given its first cell and the cells that would identify a record.

    "Total" is also a brand, so it counts only where nothing else identifies the row.
    """
    for cell in (*identity, first):
        if isinstance(cell, str) and len(cell) <= 30:
            word = label(cell)
            if _CHINESE.fullmatch(word):
                return word
            if _ENGLISH.fullmatch(word) and all(
                other is cell or (isinstance(other, str) and _FILLER.fullmatch(other)) for other in identity
            ):
                return word
    return None


def is_partial(word: str) -> bool:
    return bool(_PARTIAL.search(word))


def is_sign_off(first: Cell, numbers: Sequence[Cell]) -> bool:
    """Such as 制表人：张三. A row with a number where one belongs is never dropped."""
    return (
        isinstance(first, str)
        and bool(_SIGN_OFF.match(narrow(first[:30])))
        and all(
            isinstance(cell, str) and (":" in narrow(cell) or not re.search(r"\d", cell)) for cell in numbers
        )
    )


def wrong_totals(totals: list[Total], rows: list[SheetRow], name: str, decimals: int) -> Iterator[RowProblem]:
    """A total covers the whole table. A subtotal, or one of several totals, may cover its own section."""
    numbers = [row.number for row in rows]
    running = [0, *accumulate(row.integer(name) or 0 for row in rows)]
    start = 0
    for total in totals:
        end = bisect(numbers, total.row.number)
        section, whole = running[end] - running[start], running[-1]
        start = end
        if total.partial:
            expected = [section]
        else:
            expected = [whole] if total is totals[-1] and end < len(rows) else [whole, section]
        stated = total.row.integer(name)
        if stated is not None and stated not in expected:
            said, found = to_major(stated, decimals), to_major(expected[0], decimals)
            yield RowProblem(total.row.number, name, f"the total says {said}, but the rows add up to {found}")

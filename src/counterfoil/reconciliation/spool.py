"""A statement's totals come last, so its pages wait on disk until all of it is known to be good."""

import pickle
from collections import Counter
from collections.abc import AsyncIterator, Iterator
from typing import IO

from counterfoil.providers import BadStatement, StatementRow
from counterfoil.reconciliation.records import StatementTotal

LARGEST_FEE = 10**12
"""Beyond any real fee, and small enough that a page of them adds up to an amount."""


class Spool:
    def __init__(self, file: IO[bytes]) -> None:
        """`file` is a temporary one that only this process can reach."""
        self._file, self._pages = file, 0
        self._counts: Counter[tuple[str, str]] = Counter()
        self._amounts: Counter[tuple[str, str]] = Counter()
        self.span: tuple[int, int] | None = None
        """The times of the earliest and the latest row."""

    async def fill(self, pages: AsyncIterator[list[StatementRow]]) -> None:
        async for page in pages:
            for row in page:
                if abs(row.fee) > LARGEST_FEE:
                    raise BadStatement(f"The fee of {row.id} is too large to be true.")
                self._counts[row.kind, row.currency] += 1
                self._amounts[row.kind, row.currency] += row.amount
            if times := [*(self.span or ()), *(row.at for row in page)]:
                self.span = (min(times), max(times))
            pickle.dump(list(map(tuple, page)), self._file)
            self._pages += 1

    def pages(self) -> Iterator[list[StatementRow]]:
        self._file.seek(0)
        for _ in range(self._pages):
            yield list(map(StatementRow._make, pickle.load(self._file)))

    def totals(self) -> list[StatementTotal]:
        return [
            StatementTotal.model_validate(
                {"kind": kind, "currency": currency, "count": count, "amount": self._amounts[kind, currency]}
            )
            for (kind, currency), count in sorted(self._counts.items())
        ]

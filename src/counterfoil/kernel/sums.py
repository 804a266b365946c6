"""Sums that may pass what a column holds, as some thousand of the largest amounts do."""

import sqlalchemy as sa

from counterfoil.kernel.storage.expressions import type_of

CARRY = 2**32


def split(amount: sa.ColumnElement[int]) -> tuple[sa.ColumnElement[int], sa.ColumnElement[int]]:
    """A remainder and what is carried. Each can be summed over two billion rows."""
    amount = sa.type_coerce(amount, type_of[int])
    carried = amount // CARRY  # Towards zero, on both databases.
    return amount - carried * CARRY, carried


def whole(remainder: int, carried: int) -> int:
    return remainder + carried * CARRY

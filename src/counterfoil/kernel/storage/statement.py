"""A SQLAlchemy Core statement, compiled once per database and then run on the driver itself."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache, cached_property, partial
from importlib import import_module
from itertools import starmap
from operator import itemgetter
from typing import Any, Generic, Literal, NamedTuple, TypeVar

import sqlalchemy as sa

Row = TypeVar("Row")
DialectName = Literal["sqlite", "postgresql"]
Params = Mapping[str, Any]
Convert = Callable[[Any], Any] | None
Slots = list[tuple[str, Convert]]
Arguments = Callable[[Params], Sequence[Any]]


class Compiled(NamedTuple):
    sql: str
    arguments: Arguments


class Statement(Generic[Row]):
    """`blind` marks a write that answers nothing and waits for no lock, so that it may be sent later.

    One that is `in_order` takes `values`: all its parameters after the tenant, as they stand in the SQL.
    """

    def __init__(
        self,
        clause: sa.ClauseElement,
        row: Callable[..., Row] = lambda *values: values,  # type: ignore[assignment]
        blind: bool = False,
        in_order: bool = False,
    ) -> None:
        self.clause, self.blind, self._in_order = clause, blind, in_order
        # A NamedTuple's own constructor is Python code, which would run for every row.
        self.rows: Callable[[Iterable[Any]], Iterable[Row]] = (
            partial(map, partial(tuple.__new__, row))  # type: ignore[assignment]
            if isinstance(row, type) and issubclass(row, tuple)
            else partial(starmap, row)
        )

    @staticmethod
    def of_values(clause: sa.ClauseElement, kind: type[Row]) -> "Statement[Row]":
        """A statement of one column, whose rows are that column's values."""
        return Statement(clause, lambda value: value)

    @cached_property
    def sqlite(self) -> Compiled:
        return self._compile("sqlite")

    @cached_property
    def postgresql(self) -> Compiled:
        return self._compile("postgresql")

    def _compile(self, name: DialectName) -> Compiled:
        compiler: Any = self.clause.compile(dialect=dialect(name))
        return Compiled(
            compiler.string, _in_order if self._in_order else _by_name([*compiler.slots.values()])
        )


def _in_order(params: Params) -> Sequence[Any]:
    return params["tenant"], *params["values"]


def _by_name(slots: Slots) -> Arguments:
    names = [name for name, _ in slots]
    converted = [(n, convert) for n, (_, convert) in enumerate(slots) if convert]

    def arguments(params: Params) -> list[Any]:
        values = list(map(params.__getitem__, names))
        for n, convert in converted:
            values[n] = convert(values[n])
        return values

    return itemgetter(*names) if len(names) > 1 and not converted else arguments


@cache
def dialect(name: DialectName) -> sa.Dialect:
    made = import_module(f"sqlalchemy.dialects.{name}").dialect(paramstyle="numeric_dollar")

    class Compiler(made.statement_compiler):  # type: ignore[misc, name-defined]
        def __init__(self, *args: Any, **kw: Any) -> None:
            self.slots: dict[tuple[str, int | None], tuple[str, Convert]] = {}
            super().__init__(*args, **kw)

        def slot(self, name: str, convert: Convert = None, part: int | None = None) -> int:
            self.slots.setdefault((name, part), (name, convert))
            return list(self.slots).index((name, part)) + 1

        def visit_bindparam(self, bind: sa.BindParameter[Any], **kw: Any) -> Any:
            # Constants are written into the SQL, where they let the planner pick a partial index.
            if bind.required:
                raise TypeError(f"No value for {bind.key}: name every column, or use param().")
            written = self.render_literal_bindparam(bind, **kw)
            return f"({written})" if bind.expanding else written

    made.statement_compiler = Compiler
    return made  # type: ignore[no-any-return]

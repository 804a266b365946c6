"""A form is an operation and the names of the fields to show. It posts back to its own page."""

import logging
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar

from pydantic import BaseModel
from starlette.responses import Response

from counterfoil.kernel.errors import MOST_LISTED_ERRORS, Invalid, NotFound, Problem
from counterfoil.kernel.operations import Call, Operation
from counterfoil.pages.arguments import Mistakes, check_shape, make_call
from counterfoil.pages.blocks import Block, Screen, Table
from counterfoil.pages.columns import number, text
from counterfoil.pages.controls import Control, Field, choose, controls_of
from counterfoil.pages.values import Reader, Typed, show_all, without_blank_rows
from counterfoil.pages.visit import Visit
from counterfoil.sheets import BadRows

log = logging.getLogger(__name__)


@dataclass(eq=False)
class Form(Block):
    template: ClassVar[str] = "form.html"

    operation: Operation[Any, ..., Any]
    fields: str | list[str | Field] = ""
    button: str = field(default="Save", kw_only=True)
    name: str = field(default="", kw_only=True)
    """Needed only where a page has two forms for one operation."""
    given: Mapping[str, Any] = field(default_factory=dict, kw_only=True)
    """Arguments that the page decides. They never travel."""
    carry: Mapping[str, Any] | Callable[[Any], Mapping[str, Any]] = field(default_factory=dict, kw_only=True)
    """Arguments that travel hidden, such as the version that was seen. In a table, a function of the row."""
    edits: BaseModel | None = field(default=None, kw_only=True)
    """The stored object. Its fields that the form doesn't show are sent back as they are."""
    initial: Mapping[str, Any] = field(default_factory=dict, kw_only=True)
    unless_found: Operation[Any, ..., Any] | None = field(default=None, kw_only=True)
    """For a form that creates with a PUT: the query that tells whether the id is taken."""
    customer: str | None = field(default=None, kw_only=True)
    asset: str | None = field(default=None, kw_only=True)
    """What amounts are in, where no field says. Else the tenant's currency."""
    when: bool | Callable[[Any], bool] = field(default=True, kw_only=True)
    """False hides the form but still takes it, so that a second click gets the first one's answer."""
    done: str = field(default="Saved.", kw_only=True)
    then: Callable[[Any], str | Screen | Response] | None = field(default=None, kw_only=True)
    """From the answer to where to go next, or to a screen that shows it. Else the same page again."""
    confirm: str = field(default="", kw_only=True)
    danger: bool = field(default=False, kw_only=True)
    primary: bool = field(default=False, kw_only=True)
    folded: bool = field(default=False, kw_only=True)

    def __post_init__(self) -> None:
        self.name = self.name or self.operation.name
        self.errors: dict[str, str] = {}
        self.refused: Typed | None = None
        self.kept_key: str | None = None
        self.bad_rows: Table | None = None

    @cached_property
    def controls(self) -> list[Control]:
        fields = [self.fields] if isinstance(self.fields, str) else self.fields
        return choose(controls_of(self.operation), fields)

    @property
    def uploads(self) -> bool:
        return any(control.kind == "file" for control in self.controls)

    def forms(self) -> Iterator["Form"]:
        yield self

    def shown(self, visit: Visit, row: Any = None) -> bool:
        return visit.can(self.operation) and (self.when(row) if callable(self.when) else self.when)

    def carried(self, row: Any = None) -> Mapping[str, Any]:
        return self.carry(row) if callable(self.carry) else self.carry

    def key(self, visit: Visit, row: Any = None) -> str:
        sent = all(visit.posted.get(f"_with.{k}") == str(v) for k, v in self.carried(row).items())
        return self.kept_key if self.kept_key and (sent or row is None) else visit.new_key()

    def typed(self, visit: Visit) -> Typed:
        if self.refused is not None:
            return self.refused
        return show_all(visit, self.controls, {**self.initial, **self._stored(), **self.given}, self.asset)

    async def submit(self, visit: Visit) -> Screen | Response | int:
        """Answers what to show next, or the status with which to show this page again."""
        key = visit.posted_key()
        self.operation.authorize(visit.actor)
        visit.posted = dict(without_blank_rows(visit, self.controls, visit.posted))
        reader = Reader(visit, visit.posted)
        try:
            call = make_call(visit, self.operation, self._read(visit, reader), reader)
            await self._refuse_if_taken(visit, call)
            answer = await visit.run(call, key, self.customer)
        except Mistakes as mistakes:
            return self._come_back(visit, 400, mistakes.errors)
        except Problem as problem:
            self.kept_key = key if problem.status >= 500 else None
            return self._come_back(visit, problem.status, self._errors_of(visit, problem, reader))
        except Exception:
            log.exception("The form %s failed.", self.name)
            self.kept_key = key
            return self._come_back(visit, 500, {"": visit.explain(Problem("internal_error", ""))})
        after = self.then(answer) if self.then else visit.here()
        return visit.redirect(after, visit.t(self.done)) if isinstance(after, str) else after

    def _stored(self) -> dict[str, Any]:
        return self.edits.model_dump(mode="json") if self.edits else {}

    def _read(self, visit: Visit, reader: Reader) -> dict[str, Any]:
        data = reader.read_all(self.controls, {**self._stored(), **self.given}, self.asset)
        for name, control in controls_of(self.operation).items():
            value = visit.posted.get(f"_with.{name}")
            if value is not None and (callable(self.carry) or name in self.carry):
                whole = control.kind in ("number", "money") and value.isdecimal() and len(value) < 20
                data[name] = int(value) if whole else value == "True" if control.kind == "flag" else value
        for control in self.controls:
            if control.said.model:
                check_shape(visit, control.name, control.said.model, data.get(control.name), reader)
        return {**data, **self.given}

    async def _refuse_if_taken(self, visit: Visit, call: Call[Any]) -> None:
        """The very same definition passes, since that is what a second click sends."""
        if self.unless_found:
            (name, id), (_, definition) = call.arguments.items()
            try:
                found = await visit.run(self.unless_found.of(id))
            except NotFound:
                return
            if any(getattr(found, key, value) != value for key, value in definition):
                raise Mistakes({name: visit.t("This is taken. Open it from the list to change it.")})

    def _errors_of(self, visit: Visit, problem: Problem, reader: Reader) -> dict[str, str]:
        if isinstance(problem, BadRows):
            first = problem.facts["rows"][:MOST_LISTED_ERRORS]
            self.bad_rows = Table(
                [{**row, "reason": visit.t.reason(row["reason"])} for row in first],
                [number("row"), text("column"), text("reason")],
            )
        elif rows := problem.facts.get("rows"):
            self.bad_rows = Table(rows[:MOST_LISTED_ERRORS], [number("row"), text("customer")])
        elif isinstance(problem, Invalid):
            return {reader.control_for(problem.field): visit.t.reason(problem.reason)}
        return {"": visit.explain(problem)}

    def _come_back(self, visit: Visit, status: int, errors: dict[str, str]) -> int:
        self.refused, general = visit.posted, []
        for path, message in errors.items():
            if place := _nearest(self.controls, path):
                self.errors.setdefault(place, message)
            else:
                general.append(message)
        visit.alert = " ".join(general) or visit.t("Nothing was done. Correct the marked fields.")
        return status


def _nearest(controls: Any, path: str) -> str:
    """The longest start of `path` that has a control."""
    name, _, rest = path.partition(".")
    control = next((control for control in controls if control.name == name), None)
    if control is None:
        return ""
    inner = _nearest(control.children, rest) if control.kind == "group" else ""
    if control.kind in ("rows", "pairs"):
        row, _, rest = rest.partition(".")
        inner = (found := _nearest(control.children, rest)) and f"{row}.{found}"
    return f"{name}.{inner}" if inner else name

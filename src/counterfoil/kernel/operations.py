"""Commands, queries and flows: plain async functions, each declaring who may run it.

Every interface reaches them the same way, `engine.run(actor, operation.of(arguments), key)`. Inside a
transaction, one is called like any function.
"""

import hashlib
import inspect
import json
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Concatenate, Generic, Literal, ParamSpec, TypeVar, get_type_hints

from pydantic import BaseModel, TypeAdapter

from counterfoil.kernel.actors import Actor, Role, Roles
from counterfoil.kernel.errors import Forbidden, Refusal

if TYPE_CHECKING:
    from counterfoil.kernel.engine import Caller
    from counterfoil.kernel.transaction import Tx

P = ParamSpec("P")
R = TypeVar("R")
Context = TypeVar("Context")
Kind = Literal["command", "query", "flow"]
Traffic = Literal["trading", "batches"]

OPERATIONS: dict[str, "Operation[Any, ..., Any]"] = {}
"""By name, which stored jobs and request keys refer to: renaming an operation needs a migration."""


@dataclass(eq=False)
class Operation(Generic[Context, P, R]):
    function: Callable[Concatenate[Context, P], Awaitable[R]]
    kind: Kind
    allow: Roles
    creates: bool = False
    secret: bool = False
    bulk: bool = False
    logged: bool = True
    traffic: Traffic | None = None

    def __post_init__(self) -> None:
        self.name = self.function.__name__
        self.parameters = list(inspect.signature(self.function).parameters)[1:]
        if OPERATIONS.setdefault(self.name, self) is not self:
            raise TypeError(f"Two operations are named {self.name}.")

    def __call__(self, context: Context, /, *args: P.args, **kwargs: P.kwargs) -> Awaitable[R]:
        return self.function(context, *args, **kwargs)

    def of(self, *args: P.args, **kwargs: P.kwargs) -> "Call[R]":
        return Call(self, dict(zip(self.parameters, args, strict=False), **kwargs))

    def authorize(self, actor: Actor) -> None:
        if actor.role not in self.allow and actor.role != Role.SYSTEM:
            raise Forbidden(f"The role {actor.role} may not do this.")

    @cached_property
    def hints(self) -> dict[str, Any]:
        return get_type_hints(self.function, include_extras=True)

    @cached_property
    def result(self) -> TypeAdapter[R]:
        return TypeAdapter(self.hints["return"])


@dataclass(slots=True)
class Call(Generic[R]):
    operation: Operation[Any, ..., R]
    arguments: dict[str, Any]

    def fingerprint(self) -> str:
        """Equal for equal content, however it was spelled, and unchanged by fields added later."""
        content = _canonical([self.operation.name, self.arguments])
        return hashlib.sha256(content.encode()).hexdigest()[:32]


def _content(value: BaseModel | bytes) -> Any:
    if isinstance(value, bytes):
        return hashlib.sha256(value).hexdigest()
    return value.model_dump(mode="json", exclude_defaults=True)


_canonical = json.JSONEncoder(sort_keys=True, check_circular=False, default=_content).encode


class FollowedUp(Exception):
    """Raised in place of a refusal that has a consequence, which commits once the command is undone."""

    def __init__(self, refusal: Refusal, follow_up: Callable[["Tx"], Awaitable[object]]) -> None:
        self.refusal, self.follow_up = refusal, follow_up


class Declaration(Generic[Context]):
    def __init__(self, kind: Kind, allow: Roles, **options: Any) -> None:
        self._kind, self._allow, self._options = kind, allow, options

    def __call__(self, function: Callable[Concatenate[Context, P], Awaitable[R]]) -> Operation[Context, P, R]:
        return Operation(function, self._kind, self._allow, **self._options)


def command(
    allow: Roles,
    *,
    creates: bool = False,
    secret: bool = False,
    bulk: bool = False,
    logged: bool = True,
    traffic: Traffic | None = None,
) -> Declaration["Tx"]:
    """One transaction. It makes no network call and never commits.

    `secret` answers are stored encrypted. `logged` commands go to the staff log when staff run them.
    `traffic` names the write pause that stops it.
    """
    return Declaration(
        "command", allow, creates=creates, secret=secret, bulk=bulk, logged=logged, traffic=traffic
    )


def query(allow: Roles, *, bulk: bool = False) -> Declaration["Tx"]:
    """Reads one snapshot of committed data."""
    return Declaration("query", allow, bulk=bulk)


def flow(allow: Roles) -> Declaration["Caller"]:
    """Runs commands and queries, with outside calls between them and no transaction of its own."""
    return Declaration("flow", allow)

"""The vocabulary of requests and answers."""

import math
import re
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    PlainSerializer,
    PlainValidator,
    ValidationInfo,
    WithJsonSchema,
)
from pydantic_core import to_json

from counterfoil.kernel.clock import DAY, from_datetime, rfc3339
from counterfoil.kernel.money import MAX_AMOUNT

MOST_METADATA_BYTES = 16_384
DEEPEST_METADATA = 8
EARLIEST, LATEST = DAY, from_datetime(datetime(9999, 12, 1, tzinfo=UTC))
"""Times beyond these stand for "always", and are moved in to where every time zone can show them."""


class Input(BaseModel):
    """What callers send: exact types and no unknown fields."""

    model_config = ConfigDict(
        strict=True,
        extra="forbid",
        frozen=True,
        defer_build=True,
        json_schema_serialization_defaults_required=True,
    )


class View(BaseModel):
    """What we answer."""

    model_config = ConfigDict(defer_build=True, json_schema_serialization_defaults_required=True)

    @classmethod
    def of(cls, row: Any, /, **more: Any) -> Self:
        """The fields that this view shares with a table's row, and `more`."""
        return cls(**{**row._asdict(), **more})


def _id(value: str) -> str:
    if _NOT_IN_IDS.search(value):
        raise ValueError("an id is printable characters without '/'")
    return value


def _text(value: str) -> str:
    if "\0" in value:
        raise ValueError("text can't contain NUL")
    return value


def _hundredths(value: float) -> float:
    if round(value, 2) != value:
        raise ValueError("a percentage has at most two decimals")
    return value


def _check_json(value: Any, depth: int) -> None:
    if depth > DEEPEST_METADATA:
        raise ValueError(f"nested deeper than {DEEPEST_METADATA} levels")
    if isinstance(value, str):
        _text(value)
    elif isinstance(value, float) and not math.isfinite(value):
        raise ValueError("numbers must be finite")
    elif isinstance(value, dict | list):
        for item in [*value, *value.values()] if isinstance(value, dict) else value:
            _check_json(item, depth + 1)


def _metadata(value: dict[str, Any]) -> dict[str, Any]:
    _check_json(value, 0)
    if len(to_json(value)) > MOST_METADATA_BYTES:
        raise ValueError(f"larger than {MOST_METADATA_BYTES} bytes")
    return value


def _time(value: Any, info: ValidationInfo, *, whole_day: bool = False) -> int:
    if type(value) is int and info.mode == "python":
        return value
    if not isinstance(value, str) or not _DATE.match(value):
        raise ValueError("a time is written like 2027-01-31T09:30:00+08:00, or as a date")
    moment = datetime.fromisoformat(value.upper())
    if moment.year < 1970:
        raise ValueError("the year is out of range")
    if moment.tzinfo is None:
        if not info.context:
            raise ValueError("the time needs an offset, such as Z")
        moment = moment.replace(tzinfo=info.context["zone"])
        if whole_day and _DATE.fullmatch(value) and from_datetime(moment) < LATEST:
            moment += timedelta(days=1)
    return min(max(from_datetime(moment), EARLIEST), LATEST)


# U+FFFD is what undecodable bytes in a URL turn into, so it would make different ids equal.
_NOT_IN_IDS = re.compile("[/\0-\x1f\x7f-\x9f\u2028\u2029\ufffd]")
_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_AS_RFC3339 = PlainSerializer(rfc3339, when_used="json")
_TIME_SCHEMA = WithJsonSchema({"type": "string", "format": "date-time"})

Id = Annotated[str, Field(min_length=1, max_length=128), AfterValidator(_id)]
Name = Annotated[str, Field(min_length=1, max_length=500), AfterValidator(_text)]
Text = Annotated[str, Field(max_length=5000), AfterValidator(_text)]
Amount = Annotated[int, Field(ge=0, le=MAX_AMOUNT)]
PositiveAmount = Annotated[int, Field(ge=1, le=MAX_AMOUNT)]
SignedAmount = Annotated[int, Field(ge=-MAX_AMOUNT, le=MAX_AMOUNT)]
Count = Annotated[int, Field(ge=0, le=1_000_000_000)]
PositiveCount = Annotated[int, Field(ge=1, le=1_000_000_000)]
Quantity = Annotated[int, Field(ge=1, le=1_000_000)]
Percent = Annotated[float, Field(ge=0, le=100), AfterValidator(_hundredths)]
PositivePercent = Annotated[float, Field(gt=0, le=100), AfterValidator(_hundredths)]
Metadata = Annotated[dict[str, Any], AfterValidator(_metadata)]

Time = Annotated[int, PlainValidator(_time), _AS_RFC3339, _TIME_SCHEMA]
"""Milliseconds in Python and RFC 3339 on the wire. Without an offset, it is the tenant's local time."""

EndTime = Annotated[
    int, PlainValidator(lambda value, info: _time(value, info, whole_day=True)), _AS_RFC3339, _TIME_SCHEMA
]
"""The first moment after a period. A date alone means through the end of that day."""


def json_text(value: Any) -> str:
    """For a column that holds a document."""
    return to_json(value).decode()

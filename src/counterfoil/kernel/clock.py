"""Time as whole milliseconds since 1970, and the tenant's calendar."""

import time
from collections.abc import Callable
from datetime import UTC, date, datetime, timedelta, tzinfo
from functools import lru_cache
from typing import Literal

Clock = Callable[[], int]
Period = Literal["day", "week", "month", "total"]

SECOND = 1000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MILLISECOND = timedelta(milliseconds=1)


def system_clock() -> int:
    return time.time_ns() // 1_000_000


def to_datetime(at: int, zone: tzinfo = UTC) -> datetime:
    return (_EPOCH + at * _MILLISECOND).astimezone(zone)


def from_datetime(moment: datetime) -> int:
    return (moment - _EPOCH) // _MILLISECOND


@lru_cache(maxsize=64)
def rfc3339(at: int) -> str:
    seconds, rest = divmod(at, SECOND)
    return f"{_to_the_second(seconds)}.{rest:03}Z" if rest else f"{_to_the_second(seconds)}Z"


@lru_cache(maxsize=64)
def _to_the_second(seconds: int) -> str:
    return to_datetime(seconds * SECOND).isoformat()[:-6]


def midnight(day: date, zone: tzinfo) -> int:
    return from_datetime(datetime(day.year, day.month, day.day, tzinfo=zone))


def period_around(at: int, period: Literal["day", "week", "month"], zone: tzinfo) -> tuple[date, date]:
    """The first day of the local day, week (from Monday) or month that holds `at`, and that of the next."""
    today = to_datetime(at, zone).date()
    if period == "day":
        return today, today + timedelta(days=1)
    if period == "week":
        monday = today - timedelta(days=today.weekday())
        return monday, monday + timedelta(days=7)
    first = today.replace(day=1)
    return first, (first + timedelta(days=31)).replace(day=1)

"""Buyers working at once: for a set time, or through a list."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import TypeVar

from bench.client import Failed

BUYERS = 16
TURN_SECONDS = 2

Item = TypeVar("Item")
Action = Callable[[], Awaitable[object]]


@dataclass
class Run:
    seconds: float = 0.0
    latencies: list[float] = field(default_factory=list)
    failures: list[Failed] = field(default_factory=list)

    @property
    def rate(self) -> float:
        """Successes a second."""
        return len(self.latencies) / self.seconds

    def add(self, other: "Run") -> None:
        self.seconds += other.seconds
        self.latencies += other.latencies
        self.failures += other.failures

    def percentile_ms(self, percent: int) -> float:
        rank = math.ceil(len(self.latencies) * percent / 100)
        return sorted(self.latencies)[rank - 1] * 1000


async def repeat(action: Action, seconds: float, buyers: int = BUYERS) -> Run:
    """Each buyer repeats `action` without a pause. Actions under way at the end finish, and count."""
    run = Run()
    started = time.perf_counter()

    async def buyer() -> None:
        while (began := time.perf_counter()) < started + seconds:
            try:
                await action()
            except Failed as failure:
                run.failures.append(failure)
            else:
                run.latencies.append(time.perf_counter() - began)

    await asyncio.gather(*(buyer() for _ in range(buyers)))
    run.seconds = time.perf_counter() - started
    if not run.latencies:
        raise run.failures[0]
    return run


async def in_turns(actions: Mapping[Item, Action], seconds: float, buyers: int = BUYERS) -> dict[Item, Run]:
    """Gives each action `seconds` in short turns, so that a machine whose speed drifts treats all alike."""
    runs, turns = {name: Run() for name in actions}, math.ceil(seconds / TURN_SECONDS)
    for _ in range(turns):
        for name, action in actions.items():
            runs[name].add(await repeat(action, seconds / turns, buyers))
    return runs


async def for_each(items: Iterable[Item], action: Callable[[Item], Awaitable[object]]) -> None:
    """Shares `items` among the buyers, and stops at the first failure."""
    remaining = iter(items)

    async def buyer() -> None:
        for item in remaining:
            await action(item)

    await asyncio.gather(*(buyer() for _ in range(BUYERS)))

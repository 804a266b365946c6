"""Remembers keys, tokens and settings so briefly that a change holds on every node within a second."""

from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

from counterfoil.kernel.clock import Clock

T = TypeVar("T")

FRESH_FOR = 500


class BriefCache:
    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self.clear()

    def clear(self) -> None:
        self._values: dict[str, Any] = {}
        self._started_at = self._clock()

    def fresh(self) -> dict[str, Any]:
        """What is remembered. Add to it only what was read after it was asked for."""
        if not 0 <= self._clock() - self._started_at < FRESH_FOR:
            self.clear()
        return self._values

    async def get(self, name: str, load: Callable[[], Awaitable[T]]) -> T:
        # Held across the load: a value read before a `clear` goes into the dictionary that it dropped.
        values = self.fresh()
        if name not in values:
            values[name] = await load()
        return values[name]  # type: ignore[no-any-return]

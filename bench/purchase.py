"""Measures the standard purchase on Oscar and on Counterfoil in one run, with every commit synced.

A buyer with no session puts 3 of 1,000 stock-tracked SKUs in a cart, gives an address and places the order.
Databases are made under TMPDIR, which must be on a real disk. Needs Linux.
The measure `history` repeats the load on a database full of orders, which takes minutes to make, once.
"""

import argparse
import compileall
import os
import random
import statistics
import sys
import time
from collections.abc import Awaitable, Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path

import uvloop

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from bench import report
from bench.api import serve
from bench.client import Failed
from bench.floor import measure_floor
from bench.load import BUYERS, Run, in_turns
from bench.our_shop import CUSTOMERS, OurShop
from bench.peer_shop import serve_peer
from bench.shop import LINES, SKUS, Shop
from tests.support.servers import Process

MEASURES = ["purchases", "median", "hot", "floor", "cart", "memory", "startup", "history"]
WARM_UP_SECONDS = 2
MEMORY_SAMPLES = 20
STARTS = 7
DICE = random.Random(0)

Kind = Callable[[Shop], Awaitable[None]]


@contextmanager
def open_shop(engine: str, workers: int) -> Iterator[Shop]:
    if engine == "peer":
        with serve_peer() as shop:
            yield shop
    else:
        with serve(engine, workers) as api:
            yield OurShop(api)


def spread(shop: Shop) -> Awaitable[None]:
    return shop.purchase(DICE.sample(range(1, SKUS + 1), LINES))


def hot(shop: Shop) -> Awaitable[None]:
    """As many lines as a spread purchase, so that only the contention differs."""
    return shop.purchase([1, *DICE.sample(range(2, SKUS + 1), LINES - 1)])


def cart(shop: Shop) -> Awaitable[None]:
    return shop.add_to_cart(DICE.randint(1, SKUS))


class Contest:
    """All the shops are up together, and take turns under each load."""

    def __init__(self, shops: dict[str, Shop], seconds: float) -> None:
        self.shops, self.seconds = shops, seconds
        self.figures: dict[str, report.Figures] = {name: {"failures": 0} for name in shops}

    async def prepare(self) -> None:
        for shop in self.shops.values():
            await shop.prepare()
        await self.load(spread, seconds=WARM_UP_SECONDS)

    async def load(
        self, *kinds: Kind, seconds: float | None = None, buyers: int = BUYERS
    ) -> dict[tuple[str, Kind], Run]:
        actions = {(name, kind): partial(kind, shop) for name, shop in self.shops.items() for kind in kinds}
        runs = await in_turns(actions, seconds or self.seconds, buyers)
        for (name, _), run in runs.items():
            # Oscar deadlocks now and then on SKUs taken in opposite orders. We may not fail at all.
            if run.failures and name != "peer":
                raise run.failures[0]
            self.figures[name]["failures"] += len(run.failures)
        return runs

    async def purchases(self, *kinds: Kind) -> None:
        for (name, kind), run in (await self.load(*kinds)).items():
            if kind is spread:
                self.figures[name].update(purchases=run.rate, p99=run.percentile_ms(99))
            else:
                self.figures[name][kind.__name__] = run.rate

    async def median(self) -> None:
        for (name, _), run in (await self.load(spread, buyers=1)).items():
            self.figures[name]["median"] = run.percentile_ms(50)

    async def floor(self, workers: int) -> None:
        for name, shop in self.shops.items():
            if isinstance(shop, OurShop):
                purchases = min(CUSTOMERS, round(self.figures[name]["purchases"] * self.seconds))
                self.figures[name] |= await measure_floor(shop.api, partial(spread, shop), purchases, workers)

    async def long_load(self, minutes: float) -> None:
        for name in sorted(self.shops.keys() - {"peer"}):
            alone, sizes = Contest({name: self.shops[name]}, minutes * 60 / MEMORY_SAMPLES), []
            whole = Run()
            for _ in range(MEMORY_SAMPLES):
                whole.add((await alone.load(spread))[name, spread])
                sizes.append(max(resident_megabytes(self.shops[name].server)))
            self.figures[name].update(memory_minutes=minutes, sustained=whole.rate, memory_peak=max(sizes))
            self.figures[name].update(memory_early=sizes[MEMORY_SAMPLES // 5 - 1], memory_late=sizes[-1])

    def memory(self) -> None:
        for name, shop in self.shops.items():
            sizes = resident_megabytes(shop.server)
            self.figures[name].update(memory=max(sizes), memory_total=sum(sizes))

    async def verify(self) -> None:
        for name, shop in self.shops.items():
            self.figures[name]["orders"] = await shop.verify()

    def startup(self) -> None:
        rounds = [[startup_seconds(shop.server) for shop in self.shops.values()] for _ in range(STARTS)]
        for name, times in zip(self.shops, zip(*rounds, strict=True), strict=True):
            self.figures[name]["startup"] = statistics.median(times)


async def measure(options: argparse.Namespace) -> dict[str, report.Figures]:
    measures = set(options.measures)
    with ExitStack() as stack:
        shops = {engine: stack.enter_context(open_shop(engine, options.workers)) for engine in options.only}
        contest = Contest(shops, options.seconds)
        await contest.prepare()
        if measures & {"purchases", "hot", "floor"}:
            await contest.purchases(spread, *[hot] * ("hot" in measures))
        if "median" in measures:
            await contest.median()
        if "floor" in measures:
            await contest.floor(options.workers)
        if options.memory_minutes:
            await contest.long_load(options.memory_minutes)
        # After the purchases, which would otherwise buy what this leaves in the carts.
        if "cart" in measures:
            await contest.purchases(cart)
        if "memory" in measures:
            contest.memory()
        await contest.verify()
        if "startup" in measures:
            contest.startup()
    for engine in sorted(shops.keys() - {"peer"}) if "history" in measures else ():
        contest.figures[engine] |= await measure_history(engine, options)
    return contest.figures


async def measure_history(engine: str, options: argparse.Namespace) -> report.Figures:
    with serve(engine, options.workers, options.orders) as full, serve(engine, options.workers) as empty:
        # Auditing so many orders takes minutes. bench/corners.py does it.
        shops = {"history": OurShop(full, audited=False), "beside_history": OurShop(empty)}
        contest = Contest(shops, options.seconds)
        await contest.prepare()
        runs = await contest.load(spread)
        await contest.verify()
    return {name: run.rate for (name, _), run in runs.items()} | {"history_orders": options.orders}


def resident_megabytes(server: Process) -> list[float]:
    """Of the server and each of its workers. PostgreSQL is counted for nobody."""
    sizes = []
    for statm in Path("/proc").glob("[0-9]*/statm"):
        with suppress(ProcessLookupError, FileNotFoundError):
            if os.getpgid(int(statm.parent.name)) == server.pid:
                sizes.append(int(statm.read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6)
    return sizes


def startup_seconds(server: Process) -> float:
    server.stop()
    started = time.perf_counter()
    server.start()
    return time.perf_counter() - started


def some_of(choices: Collection[str]) -> Callable[[str], list[str]]:
    def parse(text: str) -> list[str]:
        if not set(text.split(",")) <= set(choices):
            raise argparse.ArgumentTypeError(f"choose from {','.join(choices)}")
        return text.split(",")

    return parse


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=20, help="of each load (default: 20)")
    parser.add_argument("--orders", type=int, default=1_000_000, help="in the history (default: a million)")
    parser.add_argument("--memory-minutes", type=float, default=0, help="of further load, to watch memory")
    parser.add_argument("--workers", type=int, default=2, help="our processes on PostgreSQL (default: 2)")
    for option, choices in ("--only", report.ENGINES), ("--measures", MEASURES):
        parser.add_argument(option, type=some_of(choices), default=list(choices), help=",".join(choices))
    options = parser.parse_args()
    if options.seconds < 0.1:
        parser.error("--seconds must be 0.1 or more")

    # As pip does for an installed package, the peer included. Otherwise start-up may time the compiler.
    compileall.compile_dir(Path(__file__).resolve().parent.parent / "src", quiet=1)
    try:
        results = uvloop.run(measure(options))
    except Failed as failure:
        sys.exit(failure.explain())
    print(f"{os.cpu_count()} cores, {options.seconds:g} s a load, every commit synced")
    report.show(results)


if __name__ == "__main__":
    main()

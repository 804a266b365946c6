"""Times every route, page, command and job, and lists them worst first.

Each runs at a usual size and at ten times that, among a thousand stored orders and among a million. The
engine is in this process. Exits with 1 if something has no recipe, or its recipe fails.
"""

import argparse
import asyncio
import itertools
import re
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import httpx
import typer

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from bench import history, recipes
from bench.client import Failed
from bench.floor import CONTROL
from bench.scene import Scene
from counterfoil.api.openapi import openapi
from counterfoil.api.route import Route
from counterfoil.api.table import all_routes, find_route
from counterfoil.app import modules_of, open_engine
from counterfoil.cli.program import cli
from counterfoil.config import Config
from counterfoil.kernel.clock import system_clock
from counterfoil.kernel.jobs import POLICIES, JobRow
from counterfoil.pages import Page
from tests.pages.visitor import Visitor, signed_in, web_app
from tests.support.servers import SECRET, _command, _environment
from tests.support.shop import FakeClock, Refused

USUAL, FEW_ORDERS, REPEATS = 20, 1000, 3
LONG_PAGE = 500
MOST_GROWTH, MOST_FOR_TEN_TIMES = 3, 12
SITES = {"/console": "counterfoil.console", "/store": "counterfoil.storefront"}
FILTER_VALUES = {"seller": ["default"], "currency": ["CNY"], "asset": ["CNY"], "search": ["item"]}
"""Tried besides a value that matches nothing."""


class Timing(NamedTuple):
    ms: float
    statements: int | None
    note: str = ""


Send = Callable[[], Awaitable[Timing]]


class Timer:
    """Fills `usual` and `tenfold` by name, and notes what could not be timed in `faults`."""

    def __init__(self, scene: Scene, db: str, wanted: str) -> None:
        self.scene, self.db, self.wanted = scene, db, re.compile(wanted)
        self.usual: dict[str, Timing] = {}
        self.tenfold: dict[str, Timing] = {}
        self.faults: list[str] = []
        self._statements = 0
        self._job_runs: dict[str, list[Timing]] = defaultdict(list)
        self._job_label = ""
        worker = scene.engine.worker
        scene.engine.database.watch, worker.run = self._count, partial(self._run_job, worker.run)

    async def routes(self) -> set[str]:
        plain = [route.path for route in all_routes() if route.method == "GET" and "{" not in route.path]
        given = {path.partition("?")[0] for path in recipes.READS + recipes.BUYERS_READS}
        shared = ["/v1/orders", "/v1/order-summaries", "/v1/vouchers", "/v1/refund-requests"]
        reads = [f"GET {path}" for path in [*(p for p in plain if p not in given), *shared, *recipes.READS]]
        reads += [f"buyer GET {path}" for path in recipes.BUYERS_READS]
        covered = set()
        for recipe, body in (dict.fromkeys(reads) | recipes.WRITES).items():
            *by, method, path = recipe.split()
            route = find_route(method, path.partition("?")[0])[0]
            covered.add(name := f"{method} {route.path}")
            prepare = partial(self._request, route, path, body, *by)
            await self._measure(name + "".join(f" ({who})" for who in by), prepare, method != "GET")
        return {f"{route.method} {route.path}" for route in all_routes()} - covered

    async def pages(self) -> set[str]:
        shop, missing = self.scene.shop, set()
        staff, stranger = await signed_in(shop), Visitor(web_app(shop))

        async def prepare(path: str, page: Page) -> Send:
            visitor = stranger if page.allow is None else staff
            if path.startswith("/store"):
                visitor, path = Visitor(web_app(shop)), path.replace("/store", "/store/{tenant}", 1)
                if "sign" not in path:
                    visitor.http.cookies["store_session"] = (await self.scene.made("buyer")).token
            return partial(self._timed, partial(visitor.http.get, await self.scene.fill(path)))

        for prefix, package in SITES.items():
            found = [each for module in modules_of(package) for each in vars(module).values()]
            for page in dict.fromkeys(each for each in found if isinstance(each, Page)):
                name = prefix + page.path
                fitting = (
                    path
                    for path in recipes.PAGES
                    if path.startswith(prefix)
                    and page.pattern.fullmatch(path.removeprefix(prefix).partition("?")[0])
                )
                if path := next(fitting, None if "{" in name else name):
                    await self._measure(name, partial(prepare, path, page))
                else:
                    missing.add(name)
        return missing

    async def commands(self, whole: bool) -> set[str]:
        async def prepare(line: str) -> Send:
            words = await self.scene.fill(line.split())
            for n, word in enumerate(words):
                if isinstance(word, bytes):
                    words[n] = f"{await self.scene.file()}.csv"
                    Path(words[n]).write_bytes(word)
            return partial(self._run_command, words)

        list(modules_of("counterfoil.cli"))
        names = set(_command_names(typer.main.get_command(cli), "counterfoil"))
        for line in recipes.WHOLE_DATABASE_COMMANDS + recipes.COMMANDS:
            names.remove(
                name := next(name for name in names if f"counterfoil {line} ".startswith(f"{name} "))
            )
            if whole or line in recipes.COMMANDS:
                await self._measure(name, partial(prepare, line), repeats=1)
        return names

    async def jobs(self) -> set[str]:
        """Runs what the recipes left to do. A recurring job takes steps now, and with a year's backlog."""
        recurring = [name for name, policy in POLICIES.items() if policy.every]
        self.scene.begin(USUAL)
        await self.scene.cause_rare_jobs()
        for name in recurring * REPEATS:
            await self.scene.run_job(name)
        for name in sorted(POLICIES.keys() - recurring, key=lambda name: name != "wake_lanes"):
            await self.scene.run_jobs(name)
        missing = {f"job {name}" for name in POLICIES} - self._job_runs.keys()
        self.scene.clock.advance(days=400)
        self._job_label = ", backlog"
        for name in recurring * REPEATS:
            await self.scene.run_job(name)
        self.usual |= {name: sorted(runs)[len(runs) // 2] for name, runs in self._job_runs.items()}
        return missing

    async def _measure(
        self, name: str, prepare: Callable[[], Awaitable[Send]], fresh: bool = False, repeats: int = REPEATS
    ) -> None:
        """The best of a few tries. `fresh` prepares each anew, since a write uses its objects up."""
        if name in recipes.NOT_TIMED or not self.wanted.search(name):
            return
        for size, results in (USUAL, self.usual), (10 * USUAL, self.tenfold):
            tries = []
            try:
                for attempt in range(repeats):
                    if fresh or not attempt:
                        self.scene.begin(size)
                        send = await prepare()
                    tries.append(await send())
            except (Failed, Refused) as failure:
                self.faults.append(f"{name}: {failure}")
                return
            # A try that finds the caches expired takes a statement or two more.
            results[name] = min(tries)._replace(statements=min(each.statements for each in tries))
            if not self.scene.sized:
                return

    async def _request(self, route: Route, path: str, body: Any, by: str = "owner") -> Send:
        scene = self.scene
        client, url, body = await scene.made(by), httpx.URL(await scene.fill(path)), await scene.fill(body)
        if route.anonymous and isinstance(body, dict):
            return partial(self._timed, partial(client.http.post, url, **body))
        sent = {"content" if isinstance(body, bytes) else "body": body}

        async def send(**filters: Any) -> Timing:
            request = partial(client.send, route.method, url.path, **sent, **dict(url.params) | filters)
            return await self._timed(request, "&".join(f"{name}={value}" for name, value in filters.items()))

        if route.method != "GET":
            return send
        parameters = _query_parameters(route)
        if "limit" in parameters and scene.size > USUAL:
            return partial(send, limit=LONG_PAGE)
        tried = []
        for filters in _filters({name: each for name, each in parameters.items() if name not in url.params}):
            with suppress(Failed):  # Some filters exclude each other.
                tried.append((min(await send(**filters), await send(**filters)), filters))
        return partial(send, **max(tried, key=lambda each: each[0], default=(None, {}))[1])

    async def _timed(self, request: Callable[[], Awaitable[httpx.Response]], note: str = "") -> Timing:
        self.scene.clock.advance(0.05)  # A buyer's rate is limited.
        before, started = self._statements, time.perf_counter()
        response = await request()
        if response.history and response.url.path.endswith("/sign-in"):
            raise Failed("it asks to sign in")
        if response.is_error:
            raise Failed(f"{response.status_code} {response.text[:300]}")
        return Timing((time.perf_counter() - started) * 1000, self._statements - before, note)

    async def _run_job(self, run: Callable[..., Awaitable[None]], tenant: str, row: JobRow) -> None:
        before, started = self._statements, time.perf_counter()
        await run(tenant, row)
        timing = Timing((time.perf_counter() - started) * 1000, self._statements - before)
        self._job_runs[f"job {row.name}{self._job_label}"].append(timing)

    async def _run_command(self, words: list[str]) -> Timing:
        started, peak = time.perf_counter(), 0
        with tempfile.TemporaryFile() as output:
            child = await asyncio.create_subprocess_exec(
                *_command(*words), env=_environment(self.db), stdout=output, stderr=output
            )
            while child.returncode is None:
                with suppress(OSError, TypeError):  # It has just ended.
                    peak = int(re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{child.pid}/status").read_text())[1])
                await asyncio.sleep(0.01)
            if child.returncode:
                output.seek(0)
                raise Failed(output.read().decode()[-500:])
        return Timing((time.perf_counter() - started) * 1000, None, f"{peak / 1000:.0f} MB")

    def _count(self, sql: str, arguments: Any, bulk: bool) -> None:
        self._statements += not sql.startswith(CONTROL)


def _command_names(command: Any, name: str) -> Iterator[str]:
    if not hasattr(command, "commands"):
        yield name
    for word, each in getattr(command, "commands", {}).items():
        yield from _command_names(each, f"{name} {word}")


def _query_parameters(route: Route) -> dict[str, Any]:
    described = openapi()["paths"][route.path]["get"]["parameters"]
    return {each["name"]: each["schema"] for each in described if each["in"] == "query"}


def _filters(parameters: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """None, each and each pair, with every listed value and with one that matches nothing."""
    values = {
        name: _values(name, schema) for name, schema in parameters.items() if name not in ("cursor", "limit")
    }
    for count in (0, 1, 2):
        for names in itertools.combinations(
            sorted(values.keys() - {"format"}) if count > 1 else values, count
        ):
            for chosen in itertools.product(*(values[name] for name in names)):
                yield dict(zip(names, chosen, strict=True))


def _values(name: str, schema: Any) -> list[Any]:
    schema = schema.get("anyOf", [schema])[0]
    if "$ref" in schema:
        schema = openapi()["components"]["schemas"][schema["$ref"].rpartition("/")[2]]
    if name in ("since", "until"):
        return [time.strftime("%F", time.gmtime(time.time() - 100 * 86_400))]
    by_type = {"boolean": ["true", "false"], "integer": [schema.get("maximum", 1)]}
    return schema.get("enum") or by_type.get(schema.get("type")) or ["none", *FILTER_VALUES.get(name, ())]


async def time_all(database: str, orders: int, options: argparse.Namespace) -> Timer:
    with history.restored(database, orders) as (place, seed), tempfile.TemporaryDirectory() as folder:
        clock = FakeClock()
        clock.now = system_clock()
        async with open_engine(
            Config(db=place.db, secret=SECRET, allow_private_addresses=True), clock=clock
        ) as engine:
            timer = Timer(Scene(engine, seed, folder), place.db, options.match)
            await timer.scene.furnish()
            missing = await timer.pages() | await timer.routes() | await timer.commands(options.whole)
            if timer.wanted.search("job"):
                never_run = await timer.jobs()
                # Most jobs are left by recipes, so all are expected only when all recipes ran.
                missing |= set() if options.match else never_run
    timer.faults += [f"{name}: no recipe" for name in sorted(missing - recipes.NOT_TIMED.keys())]
    return timer


def show(few: Timer, many: Timer, orders: int, top: int) -> None:
    rows = []
    for name, usual in many.usual.items():
        before, tenfold = few.usual.get(name, usual), many.tenfold.get(name)
        growth, scaling = usual.ms / before.ms, tenfold.ms / usual.ms if tenfold else 0
        more = bool(tenfold and usual.statements and tenfold.statements > usual.statements)
        marks = {"history": growth > MOST_GROWTH, "size": scaling > MOST_FOR_TEN_TIMES, "statements": more}
        counts = " → ".join(str(each.statements) for each in (usual, tenfold) if each and each.statements)
        cells = [name, f"{before.ms:.1f}", f"{usual.ms:.1f}", f"{growth:.1f}"]
        cells += [f"{tenfold.ms:.1f}", f"{scaling:.1f}"] if tenfold else ["", ""]
        cells += [counts, ", ".join(mark for mark, grows in marks.items() if grows), usual.note]
        rows.append((max(growth / MOST_GROWTH, scaling / MOST_FOR_TEN_TIMES, more), cells))
    print(f"| What | ms, {FEW_ORDERS:,} orders | ms, {orders:,} | Ratio | ms, 10 × size | Ratio ", end="")
    print("| Statements | Grows with | Slowest filter, or memory |\n|---|--:|--:|--:|--:|--:|--:|---|---|")
    for _, cells in sorted(rows, reverse=True)[:top]:
        print(f"| {' | '.join(cells)} |")
    ratios = [float(cells[3]) for _, cells in rows]
    pages = max((float(cells[3]) for _, cells in rows if cells[0].startswith("/")), default=0)
    print(f"\n{len(rows)} timed. Median ratio {statistics.median(ratios):.1f}; ", end="")
    print(f"worst page {pages:.1f} (target: {MOST_GROWTH} at most).")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--orders", type=int, default=1_000_000, help="in the large history")
    parser.add_argument("--only", choices=["sqlite", "postgres"])
    parser.add_argument("--match", default="", help="time only the names that match this expression")
    parser.add_argument("--top", type=int, help="show only so many")
    parser.add_argument("--whole", action="store_true", help="also audit and back up, which takes minutes")
    options = parser.parse_args()
    faults = set()
    for database in [options.only] if options.only else ["sqlite", "postgres"]:
        few, many = (
            asyncio.run(time_all(database, orders, options)) for orders in (FEW_ORDERS, options.orders)
        )
        print(f"\n{database}\n")
        show(few, many, options.orders, options.top)
        faults |= {*few.faults, *many.faults}
    for name, reason in recipes.NOT_TIMED.items():
        print(f"Not timed: {name}: {reason}.")
    if faults:
        sys.exit("\n".join(sorted(faults)))


if __name__ == "__main__":
    main()

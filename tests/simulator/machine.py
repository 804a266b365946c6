"""The server under test: the real engine behind its ASGI app, on a machine that fails."""

import asyncio
import json
from collections import Counter
from contextlib import AsyncExitStack, asynccontextmanager
from random import Random
from urllib.parse import unquote, urlsplit

from counterfoil.app import open_engine
from counterfoil.config import Config
from counterfoil.kernel.errors import Busy
from counterfoil.kernel.redis import Redis
from counterfoil.server import WebApp
from tests.support.servers import SECRET
from tests.support.shop import FakeClock

STATEMENTS_BETWEEN_FAULTS = 300
ANSWER_LOST_AFTER_COMMIT = 0.01
FATAL = 0.08
"""The share of faults that take the whole process down, with all that it holds in memory."""


class Machine:
    def __init__(self, db, seed, on_start, redis=None):
        # Orders are archived while they can still be refunded, so that they come back out too.
        self.config = Config(
            db=db, redis=redis, secret=SECRET, allow_private_addresses=True, archive_after_days=1
        )
        self.clock = FakeClock()
        self.random = Random(f"machine {seed}")
        self.faults = Counter()
        self.may_fail = False
        self.down = False
        self._on_start = on_start
        self._until_fault = STATEMENTS_BETWEEN_FAULTS
        self._running = AsyncExitStack()
        self._in_use = 0
        self._idle, self._open = asyncio.Event(), asyncio.Event()
        self._open.set()

    async def start(self, create=False):
        opening = open_engine(self.config, create, self.clock, Random(self.random.getrandbits(64)))
        self.engine = engine = await self._running.enter_async_context(opening)
        self.app, self.down = WebApp(engine), False
        # A duplicate must not wait in real time, except in Redis, where waiting is what keeps copies apart.
        engine.patience_seconds = 0.2 if self.config.redis else 0
        engine.part(Redis).timeout_seconds = 20  # On a loaded machine, a timeout would lose what carts may.
        database, write = engine.database, engine.database.write
        if database.dialect == "sqlite":
            database.writer.pragma("synchronous", 0)

        async def write_and_perhaps_fail(work, bulk=False):
            result = await write(work, bulk)
            if self.down or (self.may_fail and self.random.random() < ANSWER_LOST_AFTER_COMMIT):
                self._fail("after a commit")
            return result

        database.watch, database.write = self._before_statement, write_and_perhaps_fail
        self._on_start(engine)

    async def stop(self):
        self.faults["deadlock"] += self.engine.database.deadlocks
        await self._running.aclose()

    def _before_statement(self, sql, arguments, bulk):
        if self.down:
            raise Busy("The simulated machine is down.")
        self._until_fault -= self.may_fail
        if self._until_fault <= 0:
            self._until_fault = self.random.randint(1, 2 * STATEMENTS_BETWEEN_FAULTS)
            self._fail("at a commit" if sql.startswith("COMMIT") else "at a statement")

    def _fail(self, where):
        if not self.down:
            self.down = self.random.random() < FATAL
            self.faults[f"{'crash' if self.down else 'error'} {where}"] += 1
        raise Busy(f"A simulated fault {where}.")

    @asynccontextmanager
    async def in_use(self):
        while not self._open.is_set():
            await self._open.wait()
        self._in_use += 1
        try:
            yield
        finally:
            self._in_use -= 1
            if not self._in_use:
                self._idle.set()

    async def recover(self, meanwhile=None):
        """Holds new requests back, restarts if it is down, then awaits `meanwhile()`."""
        if not self._open.is_set():
            await self._open.wait()
            return
        self._open.clear()
        while self._in_use:
            self._idle.clear()
            await self._idle.wait()
        may_fail, self.may_fail = self.may_fail, False
        try:
            if self.down:
                await self.stop()
                self.clock.advance(0.005)
                await self.start()
            if meanwhile:
                await meanwhile()
        finally:
            self.may_fail = may_fail
            self._open.set()

    async def request(self, method, url, headers, body=b""):
        """One attempt. Answers the status and the body."""
        if not isinstance(body, bytes):
            body = json.dumps(body).encode()
        parts, sent = urlsplit(url), []
        scope = {
            "type": "http",
            "asgi": {"spec_version": "2.4"},
            "method": method,
            "path": unquote(parts.path),
            "query_string": parts.query.encode(),
            "headers": [(name.lower().encode(), value.encode()) for name, value in headers.items()],
        }

        async def receive():
            return {"type": "http.request", "body": body}

        async def send(message):
            sent.append(message)

        async with self.in_use():
            await self.app(scope, receive, send)
        return sent[0]["status"], b"".join(message.get("body", b"") for message in sent[1:])

"""A machine that loses power or its network sends nothing more, not even the end of its connections."""

import asyncio
import ctypes
import socket
import struct
from contextlib import asynccontextmanager
from urllib.parse import urlsplit

import pytest

from counterfoil.kernel.errors import Busy
from counterfoil.kernel.storage import StorageError, open_database, postgres_network
from tests.support.servers import HOST

pytestmark = pytest.mark.parametrize("dialect", ["postgres"])

SO_ATTACH_FILTER = 26
DROP_EVERY_PACKET = ctypes.create_string_buffer(struct.pack("HBBI", 6, 0, 0, 0))
LOCK = "SELECT pg_advisory_xact_lock(1)"
PATIENCE_SECONDS = 15


class Cable:
    """Relays a loopback port to PostgreSQL until it is cut. Then its own sockets hear nothing."""

    def __init__(self, db):
        self.target, self.writers = urlsplit(db), []

    async def __aenter__(self):
        self.server = await asyncio.start_server(self._relay, HOST, 0)
        self.address = f"{HOST}:{self.server.sockets[0].getsockname()[1]}"
        return self

    async def __aexit__(self, *_):
        self.server.close()
        for writer in self.writers:
            writer.transport.abort()

    def cut(self):
        program = struct.pack("HP", 1, ctypes.addressof(DROP_EVERY_PACKET))
        open_ends = [each.get_extra_info("socket") for each in self.writers if not each.is_closing()]
        for end in [*self.server.sockets, *open_ends]:
            end.setsockopt(socket.SOL_SOCKET, SO_ATTACH_FILTER, program)

    async def _relay(self, reader, writer):
        async def copy(source, sink):
            self.writers.append(sink)
            while data := await source.read(65536):
                sink.write(data)
            sink.close()

        far_reader, far_writer = await asyncio.open_connection(HOST, self.target.port)
        await asyncio.gather(copy(reader, far_writer), copy(far_reader, writer), return_exceptions=True)


@pytest.fixture
async def cable(db, monkeypatch):
    monkeypatch.setattr(postgres_network, "SILENCE_SECONDS", 2)
    monkeypatch.setattr(postgres_network, "CONNECT_SECONDS", 2)
    async with Cable(db) as plugged:
        yield plugged


@asynccontextmanager
async def node(db, hosts="{direct}"):
    direct = urlsplit(db).netloc.partition("@")[2]
    database = await open_database(db.replace(direct, hosts.format(direct=direct)))
    try:
        async with asyncio.timeout(PATIENCE_SECONDS):
            yield database
        await database.close()
    finally:
        database.pool.terminate()


async def test_a_lost_nodes_locks_are_freed_and_its_write_fails(db, cable):
    locked, freed = asyncio.Event(), asyncio.Event()

    async def lock_and_vanish(session):
        await session.script(LOCK)
        cable.cut()
        locked.set()
        await freed.wait()

    async with node(db, cable.address) as lost, node(db) as other:
        write = asyncio.create_task(lost.write(lock_and_vanish))
        await locked.wait()
        await other.write(lambda session: session.script(LOCK))
        freed.set()
        with pytest.raises(Busy):
            await write


@pytest.mark.parametrize("sql", ["SELECT 1", "SELECT pg_sleep(1)"], ids=["while sending", "while waiting"])
async def test_a_node_leaves_a_silent_host_for_the_next(db, cable, sql):
    async def ask(session):
        asyncio.get_running_loop().call_later(0.3 * ("sleep" in sql), cable.cut)
        await asyncio.sleep(0.05)
        await session.script(sql)

    async with node(db, cable.address + ",{direct}") as database:
        with pytest.raises(Busy):
            await database.write(ask)
        assert await database.write(lambda _: asyncio.sleep(0, "done")) == "done"


async def test_a_slow_peer_is_not_taken_for_a_silent_one(db, cable):
    async def dawdle(session):
        await asyncio.sleep(3)
        await session.script("SELECT pg_sleep(3)")
        return "done"

    async with node(db, cable.address) as database:
        assert await database.write(dawdle) == "done"


async def test_a_node_that_finds_no_primary_says_why(db, cable):
    cable.cut()
    with pytest.raises(StorageError, match="no host answered within 2 seconds"):
        await open_database(f"postgresql://postgres@{cable.address}/shop")
    with pytest.raises(StorageError, match="None of the hosts match"):
        await open_database(f"{db}?target_session_attrs=standby")

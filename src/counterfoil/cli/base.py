"""What the commands share: options, and opening the engine."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Annotated, Any, TypeVar

import typer

from counterfoil.app import features, open_engine
from counterfoil.cli.program import Db as Db
from counterfoil.cli.program import cli as cli
from counterfoil.cli.program import settings_given
from counterfoil.config import Config
from counterfoil.kernel.actors import Actor
from counterfoil.kernel.engine import Caller, Engine
from counterfoil.kernel.errors import Invalid
from counterfoil.kernel.storage import Database, open_database
from counterfoil.kernel.tenants import tenant_ids

T = TypeVar("T")

TenantName = Annotated[
    str | None, typer.Option("--tenant", help="Its id or name. Needed only where there are several.")
]


def configure(db: str | None, **given: Any) -> Config:
    """The command line wins over the environment."""
    return Config(**settings_given(db, **given))


def with_engine(config: Config, work: Callable[[Engine], Awaitable[T]], create: bool = False) -> T:
    async def opened() -> T:
        async with open_engine(config, create) as engine:
            return await work(engine)

    return asyncio.run(opened())


def with_database(location: str, work: Callable[[Database], Awaitable[T]]) -> T:
    """For work on a database whose schema may be missing or old."""

    async def opened() -> T:
        features()
        database = await open_database(location)
        try:
            return await work(database)
        finally:
            await database.close()

    return asyncio.run(opened())


def with_tenant(db: str | None, tenant: str | None, work: Callable[[Caller], Awaitable[T]]) -> T:
    async def chosen(engine: Engine) -> T:
        tenants = [await engine.tenant(id) for id in await tenant_ids(engine.database)]
        found = [each for each in tenants if tenant in (None, each.id, each.name)]
        if len(found) != 1:
            choices = ", ".join(f"{each.id} ({each.name})" for each in tenants)
            raise Invalid("--tenant", f"name one of these: {choices}")
        return await work(Caller(engine, Actor.system(found[0], "command line")))

    return with_engine(configure(db), chosen)

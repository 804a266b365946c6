"""Reading and changing a tenant's settings, and the one setting that the kernel itself obeys."""

from collections.abc import Callable
from typing import ClassVar, Literal

from counterfoil.kernel.errors import Busy
from counterfoil.kernel.operations import Traffic
from counterfoil.kernel.tenants import S, Section, SettingsRow, Tenant, load_tenant, settings
from counterfoil.kernel.transaction import Lock, Tx
from counterfoil.kernel.types import Text

_LOCK = settings.upserter(lambda new: {"value": settings.c.value}, returning=True)


async def read_settings(tx: Tx, kind: type[S]) -> S:
    """As committed, where `tx.tenant.settings` may be a moment old."""
    row = await settings.get(tx, kind.section)
    return kind.model_validate_json(row.value if row else "{}")


async def change_settings(tx: Tx, kind: type[S], change: Callable[[S], S]) -> S:
    tx.locking(Lock.DOCUMENT, [f"settings/{kind.section}"])
    (row,) = await _LOCK(tx, [SettingsRow(kind.section, "{}")])
    changed = change(kind.model_validate_json(row.value))
    await settings.save(tx, [row._replace(value=changed.model_dump_json(exclude_defaults=True))])
    tx.on_commit.append(tx.engine.cache.clear)
    return changed


class Pause(Section):
    section: ClassVar[str] = "pause"

    scope: Literal["none", "batches", "all"] = "none"
    reason: Text = ""


def refuse_if_paused(tenant: Tenant, traffic: Traffic) -> None:
    if tenant.settings(Pause).scope in ("all", traffic):
        raise Busy("Writes are paused for maintenance. Nothing was done.", retry_after=30)


async def obey_pause(tx: Tx, traffic: Traffic) -> None:
    """Goes by the settings as they are now: a request may have been let in long before its turn came."""
    refuse_if_paused(await current_tenant(tx), traffic)


async def current_tenant(tx: Tx) -> Tenant:
    id = tx.tenant.id
    # Read through the command's own connection, since the pool may have no other to spare.
    return await tx.engine.cache.get(f"tenant/{id}", lambda: load_tenant(tx.session, id)) or tx.tenant

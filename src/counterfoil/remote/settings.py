"""A tenant's settings for a service that we call, with the secret that signs those calls."""

from typing import Self

from counterfoil.kernel.engine import Engine
from counterfoil.kernel.errors import NotFound
from counterfoil.kernel.settings import change_settings
from counterfoil.kernel.tenants import Section, Tenant
from counterfoil.kernel.transaction import Tx
from counterfoil.remote.signing import Keyring, Rotation


class SigningSection(Section):
    keyring: Keyring | None = None
    """Outlives the other settings, since earlier orders may still have calls to make."""

    def secrets(self, engine: Engine, tenant: Tenant) -> list[str]:
        return self.keyring.secrets(engine, self._owner(tenant)) if self.keyring else []

    async def save(self, tx: Tx) -> str | None:
        """Keeps the stored keyring. The first time there is none, so it answers a new secret."""
        keyring, secret = Keyring.new(tx.engine, self._owner(tx.tenant))
        stored = await change_settings(
            tx, type(self), lambda old: self.model_copy(update={"keyring": old.keyring or keyring})
        )
        return secret if stored.keyring == keyring else None

    @classmethod
    async def rotate(cls, tx: Tx, rotation: Rotation, missing: NotFound) -> tuple[Self, str]:
        """The settings, and the new secret."""
        stored = await change_settings(tx, cls, lambda old: old)
        if stored.keyring is None:
            raise missing
        keyring, secret = stored.keyring.rotated(tx.engine, cls._owner(tx.tenant), rotation)
        return await change_settings(tx, cls, lambda old: old.model_copy(update={"keyring": keyring})), secret

    @classmethod
    def _owner(cls, tenant: Tenant) -> str:
        return f"{tenant.id}/{cls.section}"

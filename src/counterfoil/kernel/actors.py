"""Who is asking."""

from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Self

from counterfoil.kernel.errors import NotFound
from counterfoil.kernel.tenants import Tenant


class Role(StrEnum):
    OWNER = "owner"
    OPERATOR = "operator"
    FINANCE = "finance"
    CLERK = "clerk"
    CUSTOMER = "customer"
    GUEST = "guest"
    PUBLIC = "public"
    SYSTEM = "system"
    """Jobs, the command line and verified provider notices. No key has this role."""


Roles = frozenset[Role]
# An owner may do everything but the system's own steps, so each of these includes the owner.
OWNER = frozenset({Role.OWNER})
OPERATOR = OWNER | {Role.OPERATOR}
FINANCE = OWNER | {Role.FINANCE}
CLERK = OWNER | {Role.CLERK}
CUSTOMER = OWNER | {Role.CUSTOMER}
GUEST = OWNER | {Role.GUEST}
PUBLIC = OWNER | {Role.PUBLIC}
SYSTEM = frozenset({Role.SYSTEM})

OFFICE = OPERATOR | FINANCE
STAFF = OFFICE | CLERK
BUYER = CUSTOMER | OPERATOR
"""A customer, or staff buying for one."""
SHOPPER = BUYER | GUEST


@dataclass(frozen=True, slots=True, weakref_slot=True)
class Actor:
    tenant: Tenant
    role: Role
    id: str
    """The key, token or person."""
    name: str = ""
    seller: str | None = None
    """The one seller whose affairs this actor is confined to."""
    customer: str | None = None

    @classmethod
    def system(cls, tenant: Tenant, name: str = "system") -> Self:
        return cls(tenant, Role.SYSTEM, "system", name)

    @property
    def is_staff(self) -> bool:
        return self.role in STAFF

    def acting_for(self, customer: str) -> Self:
        if self.role not in OFFICE | SYSTEM and customer != self.customer:
            raise NotFound("customer", customer)
        return replace(self, customer=customer)

    @property
    def scope(self) -> str:
        """Request keys are shared within a scope and invisible outside it."""
        if self.customer is not None:
            return f"customer/{self.customer}"
        if self.role == Role.GUEST:
            return f"guest/{self.id}"
        if self.seller is not None:
            return f"seller/{self.seller}"
        return "system" if self.role == Role.SYSTEM else "staff"

    @property
    def label(self) -> str:
        """How histories name this actor."""
        if self.role == Role.CUSTOMER:
            return f"customer {self.customer}"
        return self.name or self.id

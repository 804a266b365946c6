"""Which steps of a checkout a tenant has handed to services of its own."""

from typing import Annotated, ClassVar, Literal, get_args

from pydantic import Field

from counterfoil.kernel.actors import OWNER
from counterfoil.kernel.errors import NotFound
from counterfoil.kernel.operations import command, query
from counterfoil.kernel.settings import read_settings
from counterfoil.kernel.tenants import Tenant
from counterfoil.kernel.transaction import Tx
from counterfoil.kernel.types import Input, View
from counterfoil.remote.addresses import ServiceUrl, refuse_private_url
from counterfoil.remote.settings import SigningSection
from counterfoil.remote.signing import Rotation

Step = Literal["pricing", "inventory", "coupons", "freight"]
STEPS: tuple[Step, ...] = get_args(Step)

Timeout = Annotated[int, Field(ge=10, le=4000)]
"""Two calls in a row must end while a duplicate of the request still waits."""
OnFailure = Literal["degrade", "refuse"]


class StepService(Input):
    url: ServiceUrl
    timeout_ms: Timeout = 500


class PricingService(StepService):
    timeout_ms: Timeout = 800


class CouponService(StepService):
    on_failure: OnFailure = Field(default="degrade", description="`degrade` goes on without the coupons.")


class FreightService(StepService):
    on_failure: OnFailure = Field(default="refuse", description="`degrade` uses the sellers' own templates.")


class Steps(Input):
    pricing: PricingService | None = None
    inventory: StepService | None = None
    coupons: CouponService | None = None
    freight: FreightService | None = None


class ServicesDefinition(Steps):
    confirm_within_seconds: Annotated[int, Field(ge=0, le=120)] = Field(
        default=8, description="How long an unanswered confirmation is repeated before its order is closed."
    )
    moved: Annotated[dict[ServiceUrl, ServiceUrl], Field(max_length=20)] = Field(
        default_factory=dict, description="Old URL to new, for calls about earlier checkouts and orders."
    )


class ServiceSettings(SigningSection):
    section: ClassVar[str] = "services"

    definition: ServicesDefinition = Field(default_factory=ServicesDefinition)


class Services(View):
    pricing: PricingService | None
    inventory: StepService | None
    coupons: CouponService | None
    freight: FreightService | None
    confirm_within_seconds: int
    moved: dict[str, str]
    secret: str | None = Field(default=None, description="Only in the answer that made it.")


def remote_steps(tenant: Tenant) -> ServicesDefinition | None:
    """None if every step is local. For a tenant that never had a service, it is one look in a dictionary."""
    if ServiceSettings.section not in tenant.stored:
        return None
    steps = tenant.settings(ServiceSettings).definition
    return steps if any(getattr(steps, step) for step in STEPS) else None


@command(OWNER, secret=True)
async def put_services(tx: Tx, definition: ServicesDefinition) -> Services:
    """Hand checkout steps to your own services. The first answer alone shows the signing secret."""
    for step in STEPS:
        if service := getattr(definition, step):
            refuse_private_url(tx.engine, f"{step}.url", service.url)
    for url in definition.moved.values():
        refuse_private_url(tx.engine, "moved", url)
    return Services(**vars(definition), secret=await ServiceSettings(definition=definition).save(tx))


@query(OWNER)
async def get_services(tx: Tx) -> Services:
    """Read which checkout steps are remote, without the secret."""
    return Services(**vars((await read_settings(tx, ServiceSettings)).definition))


@command(OWNER, secret=True)
async def rotate_services_secret(tx: Tx, rotation: Rotation) -> Services:
    """Make a new secret, shown only here. For a while, calls are signed with the old one too."""
    stored, secret = await ServiceSettings.rotate(tx, rotation, NotFound("services", "services"))
    return Services(**vars(stored.definition), secret=secret)

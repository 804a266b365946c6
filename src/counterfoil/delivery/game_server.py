"""Where the game server is, and the two things that it is asked."""

from typing import Annotated, Any, ClassVar, Literal, NamedTuple

from pydantic import BaseModel, Field, ValidationError

from counterfoil.kernel.actors import OWNER, SYSTEM
from counterfoil.kernel.clock import rfc3339
from counterfoil.kernel.engine import Engine
from counterfoil.kernel.errors import NotFound
from counterfoil.kernel.operations import command, query
from counterfoil.kernel.settings import read_settings
from counterfoil.kernel.transaction import Tx
from counterfoil.kernel.types import Input, View
from counterfoil.remote.addresses import ServiceUrl, refuse_private_url
from counterfoil.remote.calls import Service, call_service
from counterfoil.remote.settings import SigningSection
from counterfoil.remote.signing import Rotation

TIMEOUT_SECONDS = 10
DEADLINE_SECONDS = 3600

Verdict = Literal["delivered", "cancelled", "refused", "unknown"]


class GameServerDefinition(Input):
    url: ServiceUrl
    deadline_seconds: Annotated[int, Field(ge=1, le=30 * 86_400)] = Field(
        default=DEADLINE_SECONDS, description="How long after payment a delivery is given up."
    )


class GameServerSettings(SigningSection):
    section: ClassVar[str] = "game_server"

    url: str | None = None
    deadline_seconds: int = DEADLINE_SECONDS


class GameServer(View):
    url: str
    deadline_seconds: int
    secret: str | None = Field(default=None, description="Only in the answer that made it.")


class Question(NamedTuple):
    type: Literal["delivery.requested", "delivery.cancel_requested"]
    order: str
    data: dict[str, Any]


class Report(NamedTuple):
    verdict: Verdict
    detail: str


class _Said(BaseModel, defer_build=True):
    state: Literal["delivered", "cancelled"]


@command(OWNER, secret=True)
async def put_game_server(tx: Tx, definition: GameServerDefinition) -> GameServer:
    """Say where `game_server` SKUs are delivered. The first answer alone shows the signing secret."""
    refuse_private_url(tx.engine, "url", definition.url)
    return GameServer(**vars(definition), secret=await GameServerSettings(**vars(definition)).save(tx))


@query(OWNER)
async def get_game_server(tx: Tx) -> GameServer:
    """Read the game server's settings, without the secret."""
    stored = await read_settings(tx, GameServerSettings)
    if stored.url is None:
        raise NotFound("game server", "game-server")
    return GameServer(**vars(stored))


@command(OWNER, secret=True)
async def rotate_game_server_secret(tx: Tx, rotation: Rotation) -> GameServer:
    """Make a new secret, shown only here. For a while, calls are signed with the old one too."""
    stored, secret = await GameServerSettings.rotate(tx, rotation, NotFound("game server", "game-server"))
    return GameServer(**vars(stored), secret=secret)


@query(SYSTEM)
async def find_game_server(tx: Tx) -> Service | None:
    stored = await read_settings(tx, GameServerSettings)
    return Service(stored.url, stored.secrets(tx.engine, tx.tenant)) if stored.url else None


async def ask(engine: Engine, server: Service | None, question: Question) -> Report:
    if server is None:
        return Report("refused", "Not sent: no game server is set up.")
    delivering = question.type == "delivery.requested"
    # A cancel has an id of its own, or a server that drops repeated ids would never see it.
    id = question.order if delivering else f"{question.order}_cancel"
    payload = {"type": question.type, "timestamp": rfc3339(engine.clock()), "data": question.data}
    outcome = await call_service(engine, server, id, payload, timeout_seconds=TIMEOUT_SECONDS)
    if outcome.verdict != "done":
        return Report("refused" if outcome.verdict == "not_done" else "unknown", outcome.summary)
    try:
        return Report(_Said.model_validate_json(outcome.body).state, outcome.summary)
    except ValidationError:
        # A server that answers 200 to everything has not cancelled anything.
        return Report("delivered" if delivering else "unknown", outcome.summary)

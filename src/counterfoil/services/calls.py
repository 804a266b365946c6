"""One question to one service: signed, timed, traced, and with its answer validated."""

import hashlib
import logging
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

from pydantic import ValidationError

from counterfoil.kernel.clock import SECOND, rfc3339
from counterfoil.kernel.engine import Caller, Engine
from counterfoil.kernel.errors import Invalid, Refusal
from counterfoil.kernel.observing import observed
from counterfoil.remote.calls import Service, call_service
from counterfoil.services.contract import Question, Reply
from counterfoil.services.settings import ServiceSettings, StepService

MOST_ANSWER_BYTES = 1024 * 1024

log = logging.getLogger(__name__)


class Unavailable(Refusal):
    """No usable answer came, so the service may or may not have acted. A buyer is not told `why`."""

    def __init__(self, call: str, why: str, status_heard: int | None = None) -> None:
        step = call.partition(".")[0]
        super().__init__("service_unavailable", f"The shop's {step} service did not answer.", step=step)
        self.why, self.status_heard = f"{call}: {why}", status_heard

    def __str__(self) -> str:
        return self.why


@dataclass(frozen=True, slots=True)
class Conversation:
    """All the calls about one checkout and its order. They share a trace id, even across a crash."""

    engine: Engine
    id: str
    secrets: Sequence[str]
    moved: dict[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, caller: Caller, id: str) -> Self:
        tenant = caller.actor.tenant
        stored = tenant.settings(ServiceSettings)
        return cls(caller.engine, id, stored.secrets(caller.engine, tenant), stored.definition.moved)

    async def ask(self, service: StepService, question: Question[Reply]) -> Reply:
        """Raises `Unavailable`."""
        with observed(self.engine, question.type):
            try:
                reply: Reply = question.reply.model_validate_json(await self._post(service, question))
                question.check(reply)
            except ValidationError as error:
                raise Unavailable(question.type, f"Bad answer: {Invalid.of(error).detail}") from None
            except ValueError as error:
                raise Unavailable(question.type, f"Bad answer: {error}") from None
        return reply

    async def attempt(self, service: StepService, question: Question[Reply]) -> Reply | Unavailable:
        """For calls that go out together, where one's failure must not cut the others short."""
        try:
            return await self.ask(service, question)
        except Unavailable as failure:
            log.warning("A service failed for %s. %s", self.id, failure)
            return failure

    async def _post(self, service: StepService, question: Question[Reply]) -> bytes:
        data = question.model_dump_json()
        digest = _digest(f"{self.id}/{question.type}/{data}")
        outcome = await call_service(
            self.engine,
            Service(self.moved.get(service.url, service.url), self.secrets),
            f"msg_{digest}",
            {"type": question.type, "timestamp": rfc3339(self.engine.clock()), "data": question},
            timeout_seconds=service.timeout_ms / SECOND,
            headers={"traceparent": f"00-{_digest(self.id)}-{digest[:16]}-01"},
            most_answer_bytes=MOST_ANSWER_BYTES,
        )
        if outcome.verdict != "done" or outcome.failure:
            raise Unavailable(question.type, outcome.summary, outcome.status)
        return outcome.body


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:32]

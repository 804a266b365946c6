"""The one handler behind every /v1 route."""

import logging
import random
import re
from functools import partial
from typing import Any

from starlette.requests import ClientDisconnect
from starlette.responses import Response, StreamingResponse
from starlette.types import Receive, Scope, Send

from counterfoil.access.credentials import authenticate
from counterfoil.api.parsing import ID, read_arguments, read_body, read_key, read_query, read_value
from counterfoil.api.rates import limit_rate
from counterfoil.api.table import find_route
from counterfoil.config import Config
from counterfoil.kernel.actors import Actor, Role
from counterfoil.kernel.answers import Answer
from counterfoil.kernel.engine import Engine
from counterfoil.kernel.errors import Busy, Invalid, Problem, Refusal, Unauthorized
from counterfoil.kernel.observing import log_context
from counterfoil.kernel.operations import Call
from counterfoil.kernel.replays import quick_reads
from counterfoil.kernel.wire import Reply
from counterfoil.monitoring import Handler, RequestWrappers
from counterfoil.monitoring.exchange import Exchange
from counterfoil.monitoring.logs import lines

log = logging.getLogger(__name__)

Headers = list[tuple[bytes, bytes]]

_COMMON: Headers = [(b"cache-control", b"no-store"), (b"x-content-type-options", b"nosniff")]
_JSON: Headers = [(b"content-type", b"application/json"), *_COMMON]
_PROBLEM: Headers = [(b"content-type", b"application/problem+json"), *_COMMON]
_REQUEST_ID = re.compile(r"[A-Za-z0-9_.-]{1,64}")


async def serve_api(engine: Engine, scope: Scope, receive: Receive, send: Send) -> None:
    headers = {name.decode("latin-1"): value.decode("latin-1") for name, value in scope["headers"]}
    given = headers.get("x-request-id")
    id = given if given and _REQUEST_ID.fullmatch(given) else f"req_{random.getrandbits(80):020x}"
    exchange = Exchange(id, headers, scope["path"])
    handle: Handler = partial(_respond, engine, scope, receive, send)
    for wrapper in engine.part(RequestWrappers):
        handle = partial(wrapper, handle)
    outer = log_context.set({"request": id})
    try:
        await handle(exchange)
    finally:
        log_context.reset(outer)
        lines.request(exchange)


async def _respond(engine: Engine, scope: Scope, receive: Receive, send: Send, exchange: Exchange) -> None:
    try:
        answer = await _answer(engine, scope, receive, exchange)
    except ClientDisconnect:
        return
    except Exception as error:
        problem = error if isinstance(error, Problem) else _internal_error(exchange)
        exchange.code, exchange.replayed = problem.code, isinstance(problem, Refusal) and problem.replayed
        status, body, headers = problem.status, problem.encode(), _problem_headers(problem)
    else:
        if isinstance(answer.made, Reply):
            exchange.status, response = answer.made.status, response_for(answer.made)
            response.headers["x-request-id"] = exchange.id
            await response(scope, receive, send)
            return
        status, body, headers, exchange.replayed = answer.status, answer.encode(), _JSON, answer.replayed
    exchange.status, exchange.answered = status, body
    headers = [*headers, (b"content-length", b"%d" % len(body)), (b"x-request-id", exchange.id.encode())]
    if exchange.replayed:
        headers.append((b"idempotent-replayed", b"true"))
    await send({"type": "http.response.start", "status": status, "headers": headers})
    await send({"type": "http.response.body", "body": body})


def _internal_error(exchange: Exchange) -> Problem:
    log.exception("%s failed.", exchange.route)
    return Problem("internal_error", "Something went wrong. Repeat the request with the same key.")


def response_for(reply: Reply) -> Response:
    headers = {"x-content-type-options": "nosniff", **reply.headers}
    if isinstance(reply.body, bytes):
        return Response(reply.body, reply.status, headers, reply.media_type)
    return StreamingResponse(reply.body, reply.status, headers, reply.media_type)


async def _answer(engine: Engine, scope: Scope, receive: Receive, exchange: Exchange) -> Answer[Any]:
    if b"%2f" in scope.get("raw_path", b"").lower():
        raise Invalid("id", "an id is printable characters without '/'")
    route, path = find_route(scope["method"], scope["path"])
    exchange.route, headers = f"{route.method} {route.path}", exchange.headers
    if engine.database.waiting >= engine.part(Config).max_waiting:
        raise Busy("The server is overloaded. Nothing was done.")
    if route.anonymous:
        actor = Actor(await engine.tenant(read_value("tenant", ID, path["tenant"])), Role.PUBLIC, "anonymous")
    else:
        scheme, _, bearer = headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer":
            raise Unauthorized("Send a key or token as `Authorization: Bearer …`.")
        actor = await authenticate(engine, bearer.strip())
    exchange.tenant = actor.tenant.id
    await limit_rate(engine, actor, (scope.get("client") or ("",))[0])
    # Before the body is read, so that only those who may upload can make the server hold one.
    route.operation.authorize(actor)
    query = read_query(scope["query_string"]) if scope["query_string"] else {}
    if route.for_buyers and "customer" in query:
        actor = actor.acting_for(read_value("customer", ID, query.pop("customer")))
    key = read_key(route, headers.get("idempotency-key"))
    body = exchange.asked = await read_body(receive, headers.get("content-length"), route.most_bytes)
    arguments = read_arguments(route, actor.tenant, path, query, headers, body)
    if key and route.buyer_of and actor.customer is None:
        # The key is the buyer's whoever sends it, or a retry by way of the shop's server would act again.
        buyer = await route.buyer_of(quick_reads(engine, actor), arguments["id"])
        actor = actor.acting_for(buyer) if buyer else actor
    return await engine.run(actor, Call(route.operation, arguments), key)


def _problem_headers(problem: Problem) -> Headers:
    headers = [*_PROBLEM]
    if "retry_after" in problem.facts:
        headers.append((b"retry-after", b"%d" % problem.facts["retry_after"]))
    if problem.status == 401:
        headers.append((b"www-authenticate", b"Bearer"))
    if problem.status == 405:
        headers.append((b"allow", ", ".join(problem.facts["allow"]).encode()))
    return headers

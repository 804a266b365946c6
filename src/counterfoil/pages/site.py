"""Serves a package's pages: who may see each, forged posts, forms, exports and the security headers."""

import hashlib
import logging
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from hmac import compare_digest
from importlib.resources import files
from mimetypes import guess_type

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined
from starlette.datastructures import UploadFile
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import compile_path
from starlette.types import Message, Receive, Scope, Send

from counterfoil.api.parsing import ID, read_body, read_value
from counterfoil.api.route import MIB
from counterfoil.app import modules_of
from counterfoil.kernel.actors import Actor, Roles
from counterfoil.kernel.engine import Engine
from counterfoil.kernel.errors import Forbidden, Invalid, NotFound, Problem, Unauthorized
from counterfoil.pages.blocks import Screen
from counterfoil.pages.columns import filled
from counterfoil.pages.language import LANGUAGES, Translations
from counterfoil.pages.lists import List
from counterfoil.pages.values import show_all, typed_rows
from counterfoil.pages.visit import Visit

log = logging.getLogger(__name__)

Handler = Callable[[Visit], Awaitable[Screen | Response]]

MOST_FIELDS = 10_000
HEADERS = {
    "content-security-policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "x-content-type-options": "nosniff",
    "referrer-policy": "same-origin",
    "cache-control": "no-store",
}


@dataclass(eq=False)
class Page:
    path: str
    handler: Handler
    allow: Roles | None
    """None admits a visitor who has not signed in."""
    most_bytes: int = MIB

    def __post_init__(self) -> None:
        self.pattern = compile_path(self.path)[0]


def page(path: str, allow: Roles | None, most_bytes: int = MIB) -> Callable[[Handler], Page]:
    """Declares a page in any module of a site's package. A POST runs the handler too, to find its form."""
    return lambda handler: Page(path, handler, allow, most_bytes)


class Site:
    """`identify` tells who a visitor is. Anyone it doesn't know is sent to the page `/sign-in`."""

    def __init__(
        self,
        engine: Engine,
        package: str,
        prefix: str,
        identify: Callable[[Visit], Awaitable[Actor | None]],
        **for_templates: object,
    ) -> None:
        self.engine, self.prefix, self.name, self._identify = engine, prefix, prefix.strip("/"), identify
        packages = (__package__, package)
        found = [each for module in modules_of(package) for each in vars(module).values()]
        pages = dict.fromkeys(each for each in found if isinstance(each, Page))
        self.pages: Sequence[Page] = sorted(pages, key=lambda page: page.path.count("{"))
        self.translations = Translations(*packages)
        folders = [folder for name in packages if (folder := files(name) / "static").is_dir()]
        self._static = {file.name: file.read_bytes() for folder in folders for file in folder.iterdir()}
        self._version = hashlib.sha256(b"".join(v for _, v in sorted(self._static.items()))).hexdigest()[:10]
        self.templates = Environment(
            loader=ChoiceLoader([PackageLoader(name) for name in reversed(packages)]),
            autoescape=True,
            undefined=StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
            auto_reload=False,
        )
        self.templates.globals.update(
            for_templates,
            static=self.static,
            filled=filled,
            languages=LANGUAGES,
            show_all=show_all,
            typed_rows=typed_rows,
        )

    def static(self, name: str) -> str:
        return f"{self.prefix}/static/{name}?v={self._version}"

    def admits(self, visit: Visit, path: str) -> bool:
        found = self._find(path)[0]
        return bool(found and (found.allow is None or (visit.known and visit.known.role in found.allow)))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        path = scope["path"].removeprefix(self.prefix)
        if (name := path.removeprefix("/static/")) in self._static:
            lasting = {"cache-control": "public, max-age=31536000, immutable"}
            response = Response(self._static[name], 200, lasting, guess_type(name)[0])
        else:
            found, parts = self._find(path)
            visit = Visit(self, Request({**scope, "path_params": parts}, receive))
            try:
                response = await self._answer(visit, found)
            except ClientDisconnect:
                return
            except Problem as problem:
                response = self._turn_away(visit, problem)
            except Exception:
                log.exception("The page %s failed.", found and found.path)
                response = self._turn_away(visit, Problem("internal_error", "Something went wrong."))
            visit.write_cookies(response)
        for header, value in HEADERS.items():
            response.headers.setdefault(header, value)
        await response(scope, receive, send)

    def _find(self, path: str) -> tuple[Page | None, dict[str, str]]:
        for each in self.pages:
            if match := each.pattern.fullmatch(path or "/"):
                return each, match.groupdict()
        return None, {}

    async def _answer(self, visit: Visit, found: Page | None) -> Response:
        if actor := await self._identify(visit):
            await visit.act_as(actor)
        if found is None:
            raise NotFound("page", "")
        if found.allow is not None and visit.actor.role not in found.allow:
            raise Forbidden("This page is for another role.")
        for name, part in visit.path.items():
            read_value(name, ID, part)
        posting = visit.request.method not in ("GET", "HEAD")
        if posting:
            await _read_post(visit, found.most_bytes)
        screen = await found.handler(visit)
        if posting and isinstance(screen, Screen):
            screen = await _submit(visit, screen)
        return await _present(visit, screen) if isinstance(screen, Screen) else screen

    def _turn_away(self, visit: Visit, problem: Problem) -> Response:
        if isinstance(problem, Unauthorized):
            return visit.redirect(visit.url("/sign-in", next=visit.here()))
        visit.alert = visit.explain(problem)
        screen = Screen(title="That didn't work")
        return visit.render("problem.html", problem.status, screen=screen, blocks=[])


async def _read_post(visit: Visit, most_bytes: int) -> None:
    request = visit.request
    body = await read_body(request.receive, request.headers.get("content-length"), most_bytes)

    async def again() -> Message:
        return {"type": "http.request", "body": body}

    try:
        async with Request(request.scope, again).form(max_files=10, max_fields=MOST_FIELDS) as form:
            for name, value in form.items():
                if isinstance(value, UploadFile):
                    visit.files[name] = await value.read()
                else:
                    visit.posted[name] = value
    except (HTTPException, ValueError):
        raise Invalid("body", "it is not a form") from None
    foreign = request.headers.get("sec-fetch-site", "same-origin") not in ("same-origin", "none")
    if foreign or not compare_digest(visit.posted.get("_csrf", "").encode(), visit.csrf.encode()):
        raise _Forged("form_expired", "This form is out of date or came from another site.")


class _Forged(Problem):
    status = 403


async def _submit(visit: Visit, screen: Screen) -> Screen | Response:
    form = next((form for form in screen.forms() if form.name == visit.posted.get("_form")), None)
    if form is None:
        raise NotFound("form", "")
    outcome = await form.submit(visit)
    if not isinstance(outcome, int):
        return outcome
    screen.status = outcome
    return screen


async def _present(visit: Visit, screen: Screen) -> Response:
    blocks = [block for block in screen.blocks if block and block.shown(visit)]
    name, _, format = visit.query.get("export", "").partition(".")
    for block in blocks:
        if isinstance(block, List) and block.name == name:
            return await block.export(visit, format)
    for block in blocks:
        await block.load(visit)
    return visit.render(screen.layout, screen.status, screen=screen, blocks=blocks)

"""Every route, and finding the one for a request."""

from functools import cache

from counterfoil.api.route import Route
from counterfoil.app import modules_of
from counterfoil.kernel.errors import NotFound, Problem


class MethodNotAllowed(Problem):
    status = 405


@cache
def routes_by_topic() -> dict[str, list[Route]]:
    return {
        module.__name__.rpartition(".")[2]: module.ROUTES for module in modules_of("counterfoil.api.routes")
    }


def all_routes() -> list[Route]:
    return [route for routes in routes_by_topic().values() for route in routes]


@cache
def _by_shape() -> dict[tuple[str, int], list[Route]]:
    """By first word and number of segments, so that a request is compared with only a few routes."""
    shapes: dict[tuple[str, int], list[Route]] = {}
    for route in sorted(all_routes(), key=lambda route: route.path.count("{")):
        shapes.setdefault((route.segments[2], len(route.segments)), []).append(route)
    return shapes


@cache
def _fixed() -> dict[tuple[str, str], Route]:
    return {(route.method, route.path): route for route in all_routes() if "{" not in route.path}


def find_route(method: str, path: str) -> tuple[Route, dict[str, str]]:
    if fixed := _fixed().get((method, path)):
        return fixed, {}
    given, allowed = path.split("/"), []
    for route in _by_shape().get((given[2], len(given)), ()):
        named = {}
        for pattern, segment in zip(route.segments, given, strict=True):
            if segment and pattern[:1] == "{":
                named[pattern[1:-1]] = segment
            elif pattern != segment:
                break
        else:
            if route.method == method:
                return route, named
            allowed.append(route.method)
    if allowed:
        raise MethodNotAllowed("wrong_method", f"This path takes {', '.join(allowed)}.", allow=allowed)
    raise NotFound("route", path[:200])

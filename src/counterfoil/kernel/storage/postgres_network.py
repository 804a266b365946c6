"""Connections that give up on a silent peer.

A machine that loses power closes nothing. Left to the operating system, a lost node's locks and a lost
primary's connections would be kept for up to two hours.
"""

import socket
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

import asyncpg

CONNECT_SECONDS = 5
SILENCE_SECONDS = 20
"""Less than a write waits for a lock, so that one behind a lost node's lock still goes through."""


class Connector:
    """Opens a pool's connections, trying first the host that last answered."""

    def __init__(self, url: str) -> None:
        # The driver has one timeout for all of a URL's hosts, so a silent one hides those after it.
        netloc = urlsplit(url).netloc
        user, at, listed = netloc.rpartition("@")
        hosts = listed.split(",")
        self._urls = [
            url.replace(netloc, user + at + ",".join(hosts[n:] + hosts[:n]), 1) for n in range(len(hosts))
        ]

    async def __call__(self, _url: None, server_settings: dict[str, str], **options: Any) -> Any:
        settings = server_settings | {name: str(value) for name, _, value in _probing()}
        for url in [*self._urls]:
            with suppress(TimeoutError):
                connection = await asyncpg.connect(
                    url, timeout=CONNECT_SECONDS, server_settings=settings, **options
                )
                self._urls.sort(key=url.__ne__)
                # The driver has no keepalive option, nor a public way to its socket.
                _probe_when_quiet(connection._transport.get_extra_info("socket"))
                return connection
        raise TimeoutError(f"no host answered within {CONNECT_SECONDS} seconds")


def _probing() -> list[tuple[str, str, int]]:
    """PostgreSQL's name for its end, the socket's name for ours, and the value. A busy peer still answers."""
    return [
        ("tcp_keepalives_idle", "TCP_KEEPIDLE", SILENCE_SECONDS // 2),
        ("tcp_keepalives_interval", "TCP_KEEPINTVL", 1),
        ("tcp_keepalives_count", "TCP_KEEPCNT", SILENCE_SECONDS // 2),
        ("tcp_user_timeout", "TCP_USER_TIMEOUT", SILENCE_SECONDS * 1000),
    ]


def _probe_when_quiet(ours: socket.socket) -> None:
    if ours.family in (socket.AF_INET, socket.AF_INET6):
        ours.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        for _, name, value in _probing():
            if hasattr(socket, name):  # Only Linux has them all.
                ours.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), value)

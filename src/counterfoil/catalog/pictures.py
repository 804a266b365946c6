"""Pictures, kept in the database so that every node has them. An id is a hash of the content."""

import hashlib
from collections.abc import Iterable
from typing import NamedTuple

from counterfoil.catalog.picture_formats import identify
from counterfoil.kernel.actors import OFFICE, OPERATOR, PUBLIC
from counterfoil.kernel.audit import Check, in_steps
from counterfoil.kernel.errors import Invalid, NotFound, TooLarge
from counterfoil.kernel.operations import command, query
from counterfoil.kernel.paging import Listing, Page, Paging
from counterfoil.kernel.storage import Table
from counterfoil.kernel.transaction import Lock, Tx
from counterfoil.kernel.types import Id, Time, View
from counterfoil.kernel.wire import Reply

MOST_PICTURE_BYTES = 5 * 1024 * 1024
LONGEST_SIDE = 10_000

_HEADERS = {
    "cache-control": "public, max-age=31536000, immutable",
    "content-security-policy": "default-src 'none'; sandbox",
}


class PictureRow(NamedTuple):
    id: str
    media_type: str
    width: int
    height: int
    size: int
    created_at: int


class PictureFileRow(NamedTuple):
    id: str
    media_type: str
    content: bytes


pictures = Table("pictures", PictureRow)
pictures.index("created_at", "id")
files = Table("picture_files", PictureFileRow, wide=True)

_LIST = Listing(pictures, by=("created_at", "id"))


class Picture(View):
    id: str
    url: str
    media_type: str
    width: int
    height: int
    size: int
    created_at: Time


@command(OPERATOR, creates=True, bulk=True)
async def upload_picture(tx: Tx, file: bytes) -> Picture:
    """Store a PNG, JPEG, GIF or WebP picture of up to 5 MiB. The same bytes get the same id."""
    if len(file) > MOST_PICTURE_BYTES:
        raise TooLarge(f"The picture is larger than {MOST_PICTURE_BYTES} bytes.", MOST_PICTURE_BYTES)
    shape = identify(file)
    if shape is None:
        raise Invalid("file", "it is not a whole PNG, JPEG, GIF or WebP picture")
    if not all(0 < side <= LONGEST_SIDE for side in (shape.width, shape.height)):
        raise Invalid("file", f"each side of a picture is 1 to {LONGEST_SIDE} pixels")
    row = PictureRow(_id_of(file), *shape, len(file), tx.now)
    tx.locking(Lock.DOCUMENT, [f"picture/{row.id}"])
    if await pictures.insert_new(tx, [row]):
        await files.insert(tx, [PictureFileRow(row.id, row.media_type, file)])
    else:
        tx.created, row = False, await pictures.get(tx, row.id) or row
    return _view(tx, row)


@query(OFFICE)
async def list_pictures(tx: Tx, paging: Paging) -> Page[Picture]:
    """List pictures, newest first."""
    return await _LIST.page(tx, paging, lambda row: _view(tx, row))


@command(OPERATOR)
async def delete_picture(tx: Tx, id: Id) -> Picture:
    """Take a picture down. Its address answers 404, even where a SKU, product or category still names it."""
    row = await pictures.remove(tx, id)
    if row is None:
        raise NotFound("picture", id)
    await files.remove(tx, id)
    return _view(tx, row)


@query(PUBLIC)
async def get_picture_file(tx: Tx, id: Id) -> Reply:
    """The picture itself. It needs no token and may be cached for ever."""
    row = await files.require(tx, "picture", id)
    return Reply(row.media_type, row.content, headers=_HEADERS)


def picture_url(tenant: str, id: str) -> str:
    return f"/v1/pictures/{tenant}/{id}"


async def require_pictures(tx: Tx, field: str, ids: Iterable[str | None]) -> None:
    wanted = set(filter(None, ids))
    if unknown := wanted - {row.id for row in await pictures.get_all(tx, sorted(wanted))}:
        raise Invalid(field, f"there is no picture {min(unknown)!r}; upload it first")


def _id_of(content: bytes) -> str:
    return f"pic_{hashlib.sha256(content).hexdigest()[:32]}"


def _view(tx: Tx, row: PictureRow) -> Picture:
    return Picture.of(row, url=picture_url(tx.tenant.id, row.id))


async def _pictures_are_intact(tx: Tx) -> list[str]:
    found = []
    async for step in in_steps(tx, pictures):
        for row in step:
            file = await files.get(tx, row.id)  # One at a time, since each may be megabytes.
            if file is None or _id_of(file.content) != row.id:
                found.append(f"picture {row.id}: its content is missing or has changed")
    return found


CHECKS: list[Check] = [_pictures_are_intact]

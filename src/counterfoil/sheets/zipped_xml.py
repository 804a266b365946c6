"""The zip of XML parts that an xlsx file is, opened so that time and memory stay bounded."""

import io
import posixpath
import zipfile
from collections.abc import Callable, Iterator
from typing import NoReturn
from xml.parsers import expat

from counterfoil.kernel.errors import TooLarge

MOST_PARTS = 2_000
MOST_UNPACKED = 128 * 2**20
MOST_TAGS = 10_000_000
MOST_COMPRESSION = 100
"""Real worksheets shrink 5 to 30 times."""
_DEEPEST = 64
_LONGEST_TAG = 2**20
_CHUNK = 2**16

Attributes = dict[str, str]


class ZippedXml:
    def __init__(self, data: bytes) -> None:
        if data.count(b"PK\x01\x02") > MOST_PARTS:
            raise TooLarge(f"The workbook has more than {MOST_PARTS:,} parts.", MOST_PARTS)
        self._zip = zipfile.ZipFile(io.BytesIO(data))
        self._parts = {part.filename.replace("\\", "/").lower(): part for part in self._zip.infolist()}
        self._unpacked = self._tags = 0

    def _unpack(self, path: str) -> bytes:
        part = self._parts[path.lower()]
        if part.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise ValueError("it is compressed in a way that Excel does not use")
        self._unpacked += part.file_size
        if self._unpacked > MOST_UNPACKED:
            raise TooLarge(f"The workbook unpacks to more than {MOST_UNPACKED // 2**20} MiB.", MOST_UNPACKED)
        if part.file_size > max(2**21, part.compress_size * MOST_COMPRESSION):
            raise TooLarge(
                f"The workbook unpacks to over {MOST_COMPRESSION} times its size.", MOST_COMPRESSION
            )
        with self._zip.open(part) as stream:
            xml = stream.read(part.file_size)  # The size bounds the read even where it is a lie.
        self._tags += xml.count(b"<")
        if self._tags > MOST_TAGS:
            raise TooLarge(f"The workbook has more than {MOST_TAGS:,} XML tags.", MOST_TAGS)
        return xml

    def parse(
        self,
        path: str,
        opened: Callable[[str, Attributes], None],
        closed: Callable[[str, str], None] = lambda tag, text: None,
    ) -> Iterator[None]:
        """Calls back for each element, builds no tree, and pauses after each chunk."""
        texts: list[str] = []
        depth = 0

        def start(tag: str, attributes: Attributes) -> None:
            nonlocal depth
            depth += 1
            if depth > _DEEPEST:
                raise ValueError("its XML is nested too deeply")
            texts.clear()
            opened(tag.rpartition(":")[2] if ":" in tag else tag, attributes)

        def end(tag: str) -> None:
            nonlocal depth
            depth -= 1
            closed(tag.rpartition(":")[2] if ":" in tag else tag, "".join(texts))
            texts.clear()

        parser = expat.ParserCreate()
        parser.buffer_text = True
        parser.StartElementHandler, parser.EndElementHandler = start, end
        parser.CharacterDataHandler = texts.append
        parser.StartDoctypeDeclHandler = _refuse_doctype
        xml = self._unpack(path)
        for offset in range(0, len(xml), _CHUNK):
            parser.Parse(xml[offset : offset + _CHUNK], offset + _CHUNK >= len(xml))
            if offset - parser.CurrentByteIndex > _LONGEST_TAG:
                raise ValueError("its XML has an overlong tag")
            yield

    def scan(self, path: str, *tags: str) -> list[tuple[str, Attributes]]:
        """The elements with these tags, in order."""
        found: list[tuple[str, Attributes]] = []

        def opened(tag: str, attributes: Attributes) -> None:
            if tag in tags:
                found.append((tag, attributes))

        for _ in self.parse(path, opened):
            if len(found) > 200_000:
                raise ValueError("it has more styles or worksheets than Excel allows")
        return found

    def links(self, path: str, kind: str) -> dict[str, str]:
        """The paths of the parts of one kind that a part refers to, by the id it uses for them."""
        folder, name = posixpath.split(path)
        return {
            link["Id"]: posixpath.normpath(posixpath.join(folder, link["Target"])).lstrip("/")
            for _, link in self.scan(posixpath.join(folder, "_rels", f"{name}.rels"), "Relationship")
            if link["Type"].endswith(f"/{kind}")
        }


def _refuse_doctype(*_: object) -> NoReturn:
    raise ValueError("its XML declares a document type")

"""What has been read of a running pod's log: numbered parts, which become the try's one log when the pod ends.

A bucket cannot append. Each part holds the cursor at its end, so one write saves both and a crash repeats no line.
"""

import asyncio
import time
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import asdict
from datetime import UTC, datetime

from kubedag.archive import podlogs
from kubedag.archive.files import Files, safe
from kubedag.archive.resuming import Cursor, Reading
from kubedag.archive.store import SUFFIX
from kubedag.cluster.api import Api
from kubedag.model import limits
from kubedag.model.base import Json

PART_BYTES = 512 * limits.KIB
SHORT_BYTES = 32 * limits.KIB
"""A shorter last part is written anew with what follows it, or a quiet log would gain a file at each turn."""
_ROTATED = "the node rotated this log, or may have, before kubedag-server had read this far"
_TOO_LONG = (
    "this log grew past archive.logMaxBytes or the room on the archive's volume, so only its start and its end are kept"
)
_CUT = "the node removed or rotated this log, or may have, before kubedag-server read its end"


def shelf(namespace: str) -> str:
    return f"{safe(namespace)}/following"


class Trail:
    def __init__(self, files: Files, namespace: str, uid: str, most: int) -> None:
        """`uid` is the pod's. Following stops at `most` bytes, or sooner to leave the volume's last room to runs."""
        self._files, self._folder, self._most = files, f"{shelf(namespace)}/{safe(uid)}", most
        self._cursor, self._held, self._size, self._saved = Cursor(), bytearray(), 0, 0
        self._short: str | None = None
        self._until: datetime | None = None
        """When it last had all that there was."""
        self._whole = self._no_room = False
        self.parts = 0
        self.received, self.heard_at = 0, time.monotonic()
        self.writing = False
        """Cancel it only while this is false, or the part could land after the next reader has loaded."""

    @property
    def full(self) -> bool:
        return self._size >= self._most or self._no_room

    @property
    def watched(self) -> bool:
        """Its start is saved, or is known to be empty."""
        return self.parts > 0

    def _path(self, number: int) -> str:
        return f"{self._folder}/{number}{SUFFIX}"

    async def load(self) -> None:
        self._no_room = await asyncio.to_thread(self._files.is_nearly_full)
        self.parts = sum(name.endswith(SUFFIX) for name in await asyncio.to_thread(self._files.names, self._folder))
        if self.parts and (last := await asyncio.to_thread(self._files.read, self._path(self.parts - 1))):
            self._cursor, self._size, self._saved = Cursor(**last["cursor"]), last["size"], last["size"]
            self._until = last["until"] and datetime.fromisoformat(last["until"])
            self._short = last["text"] if len(last["text"]) < SHORT_BYTES else None

    async def owner(self) -> tuple[str, Json] | None:
        """Its run's origin, and the pod as it was early on."""
        first = await asyncio.to_thread(self._files.read, self._path(0))
        return (first["origin"], first["pod"]) if first else None

    async def read(self, api: Api, origin: str, pod: Json, *, follow: bool, watched: bool) -> None:
        """Adds what is new. `watched` says that this server has read this log before."""
        started, ended = podlogs.lifetime(pod)
        since = None if watched else self._until or started
        unwatched = (since, ended or datetime.now(UTC)) if since else None
        reading, before = Reading(self._cursor, _TOO_LONG if self.full else _ROTATED, unwatched), self._until
        query = self._cursor.query | ({"follow": "true"} if follow else {})
        try:
            async with aclosing(podlogs.raw(api, pod, query)) as chunks:
                async for chunk in chunks:
                    self.received, self.heard_at = self.received + len(chunk), time.monotonic()
                    self._add(reading.feed(chunk, datetime.now(UTC) if follow else None))
                    if self._size - self._saved >= PART_BYTES:
                        if not self._saved and reading.began_fast:
                            self._held[:0] = Cursor().gap(_ROTATED).encode()
                        await self._save(origin, pod)
                    if follow and (self.full or reading.outrun):
                        return
            self._add(reading.end())
            self._until = self._until if reading.lost else datetime.now(UTC)
            self._whole = not (follow or reading.lost)
        except asyncio.CancelledError:
            if not (self._cursor.stamp or reading.lost):
                self._until = datetime.now(UTC)
            raise
        finally:
            if not self.writing and (self._held or (follow and self._until != before)):
                await self._save(origin, pod)

    def _add(self, text: str) -> None:
        self._held += text.encode("latin-1")
        self._size += len(text)

    async def _save(self, origin: str, pod: Json) -> None:
        number, text = self.parts - (self._short is not None), (self._short or "") + self._held.decode("latin-1")
        part = {"text": text, "cursor": asdict(self._cursor), "size": self._size, "until": self._until}
        self.writing = True
        whose = {} if number else {"origin": origin, "pod": pod}
        await asyncio.to_thread(self._files.write, {self._path(number): part | whose})
        self._no_room = await asyncio.to_thread(self._files.is_nearly_full)
        self._held.clear()
        self.parts, self._short, self._saved, self.writing = number + 1, None, self._size, False

    async def text(self, pod: Json) -> AsyncGenerator[bytes, None]:
        """All of it, and a word if that may not be all that the pod wrote."""
        for number in range(self.parts):
            yield (await asyncio.to_thread(self._files.read, self._path(number)))["text"].encode("latin-1")
        ended = podlogs.lifetime(pod)[1]
        if not (self._whole or (self._until and ended and self._until >= ended)):
            yield self._cursor.gap(_TOO_LONG if self.full else _CUT).encode()

    async def remove(self) -> None:
        await asyncio.to_thread(self._files.remove_folder, self._folder)

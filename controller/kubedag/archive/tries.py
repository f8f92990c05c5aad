"""Copies one pod: its log first, then the record that makes the log count."""

import asyncio
import time
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing, suppress
from datetime import timedelta
from typing import IO

from kubedag.archive import podlogs
from kubedag.archive.backlog import WaitingPod
from kubedag.archive.history import Attempt
from kubedag.archive.store import Archive, attempt_path
from kubedag.archive.trail import Trail
from kubedag.cluster.api import Api
from kubedag.model import limits
from kubedag.model.base import Json
from kubedag.model.run import State
from kubedag.reconcile.pods import read_pod
from kubedag.reconcile.ports import ApiError, NotFound, Pod, Unanswered

BLOCK_BYTES = limits.MIB
NODE_PAUSE_SECONDS = 30
NODE_PATIENCE_SECONDS = 900
UNFOLLOWED = timedelta(seconds=8)
"""A longer try that nobody followed is read with care, since its start may be gone."""


def _file(pod: Pod, body: Json) -> str:
    """A sensor's pokes replace each other, as their pods do."""
    poke = pod.sighting.outcome and pod.sighting.outcome.state is State.UP_FOR_RESCHEDULE
    return f"{podlogs.try_of(body)}.{'poke' if poke else pod.name}"


class Tries:
    def __init__(self, api: Api, archive: Archive, trail_of: Callable[[str, str], Trail]) -> None:
        self._api, self._archive, self._trail_of = api, archive, trail_of
        self._silent: dict[str, float] = {}
        """Until when each node that did not answer is left alone."""

    async def copy(self, origin: str, waiting: WaitingPod, events: Callable[[str], list[Json]], watched: bool) -> bool:
        """False if its node is to be asked again later. `watched` says that this server has followed its log."""
        pod, body, size, lost = waiting.pod, waiting.body, None, None
        file, old = _file(pod, body), await self._known(origin, pod, body)
        trail = None
        if watched or pod.deleting or (podlogs.has_started(body) and not podlogs.ran_briefly(body)):
            await (trail := self._trail_of(pod.namespace, pod.uid)).load()
        if old and "logBytes" in old:
            size = old["logBytes"]
        elif not podlogs.has_started(body):
            lost = "its container never started"
        elif waiting.gone:
            lost = "its pod was deleted before the log was copied"
        else:
            try:
                size = await self._from_node(origin, pod, body, trail, watched)
            except Unanswered:
                if time.monotonic() - waiting.since < NODE_PATIENCE_SECONDS:
                    waiting.not_before = time.monotonic() + NODE_PAUSE_SECONDS
                    return False
                lost = "its node did not answer"
            except ApiError as error:
                if not isinstance(error, NotFound) and error.code != 400:
                    raise
                lost = "its node no longer had the log"
        if lost and trail and trail.parts:
            size, lost = await self._save(origin, pod, body, trail.text(body)), None
        told = events(pod.uid) or (old["events"] if old else [])
        attempt = Attempt(podlogs.try_of(body), waiting.body, told, file, size, lost)
        await asyncio.to_thread(self._archive.put_attempt, pod.namespace, origin, pod.key, attempt)
        if trail and trail.parts:
            await trail.remove()
        return True

    async def salvage(self, origin: str, body: Json, trail: Trail) -> None:
        """Keeps what was followed of a pod that went while the server was down."""
        pod = read_pod(body)
        if not await self._known(origin, pod, body):
            await trail.load()
            size = await self._save(origin, pod, body, trail.text(body))
            attempt = Attempt(podlogs.try_of(body), body, [], _file(pod, body), size)
            await asyncio.to_thread(self._archive.put_attempt, pod.namespace, origin, pod.key, attempt)

    async def _known(self, origin: str, pod: Pod, body: Json) -> Json | None:
        path = attempt_path(pod.namespace, origin, pod.key, _file(pod, body))
        old: Json | None = await asyncio.to_thread(self._archive.files.read, path)
        return old if old and old["pod"]["metadata"]["uid"] == pod.uid else None

    async def _from_node(self, origin: str, pod: Pod, body: Json, trail: Trail | None, watched: bool) -> int:
        node, now = body["spec"].get("nodeName", ""), time.monotonic()
        self._silent = {name: until for name, until in self._silent.items() if until > now}
        if node in self._silent:
            raise Unanswered(f"{node} did not answer just now")
        try:
            if not trail or (not trail.parts and podlogs.ran_briefly(body, UNFOLLOWED)):
                return await self._save(origin, pod, body, podlogs.raw(self._api, body, {}))
            await trail.read(self._api, origin, body, follow=False, watched=watched)
            return await self._save(origin, pod, body, trail.text(body))
        except Unanswered as error:
            if error.code in (0, 503, 504) or "dial" in str(error):  # else it answered, and may have other logs
                self._silent[node] = time.monotonic() + NODE_PAUSE_SECONDS
            raise

    async def _save(self, origin: str, pod: Pod, body: Json, text: AsyncGenerator[bytes, None]) -> int:
        """Returns its size. An empty log has no file."""
        files, path = self._archive.files, attempt_path(pod.namespace, origin, pod.key, _file(pod, body), ".log")
        block, size = bytearray(), 0
        file: IO[bytes] | None = None

        def flush(last: bool) -> None:
            nonlocal file
            file = file or files.create(path)
            file.write(block)
            block.clear()
            if last:
                files.finish(file)

        def discard(file: IO[bytes]) -> None:
            with suppress(Exception):  # the first error is the one to tell
                file.close()
            files.remove(path)

        try:
            async with aclosing(text) as chunks:
                async for chunk in podlogs.without_frames(chunks):
                    block += chunk
                    size += len(chunk)
                    if len(block) >= BLOCK_BYTES:
                        await asyncio.to_thread(flush, False)
            if size:
                await asyncio.to_thread(flush, True)
        except Exception:
            if file:
                await asyncio.to_thread(discard, file)
            raise
        return size

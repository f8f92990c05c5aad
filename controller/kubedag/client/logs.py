"""The log of one try, from its pod or from the archive, in bounded memory."""

import asyncio
from collections import deque
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from contextlib import aclosing
from dataclasses import dataclass, replace

from kubedag.archive import podlogs
from kubedag.archive.history import Attempt, brief, origin_of
from kubedag.client.finding import Missing, Place, is_archived, name_of, whole
from kubedag.client.instances import status_of
from kubedag.client.runs import instances, keys_of
from kubedag.cluster.api import selector
from kubedag.model import limits, names
from kubedag.model.base import Json
from kubedag.model.kinds import DAG_RUN, EVENT, POD
from kubedag.model.problems import KubedagError
from kubedag.model.run import State, TaskStatus
from kubedag.reconcile.ports import ApiError, Refused

POLL_SECONDS = 0.5
WINDOW_BYTES = 256 * limits.KIB
LONGEST_TAIL = 16 * limits.MIB


@dataclass(frozen=True, slots=True)
class Window:
    """Part of a log."""

    data: bytes
    start: int | None
    """Where it lies. A pod cannot tell that of a long log's end, nor the `total`."""
    total: int | None
    running: bool
    try_number: int

    @property
    def cut(self) -> bool:
        """There is more before it."""
        return self.start != 0


async def attempts(place: Place, run: Json, key: str) -> list[Attempt]:
    """An instance's pods, live and archived, oldest first."""
    live, kept = await asyncio.gather(_live(place, run, key), _kept(place, origin_of(run), key))
    found = {each.pod["metadata"]["uid"]: each for each in kept}
    for each in live:
        uid = each.pod["metadata"]["uid"]
        found[uid] = replace(found.get(uid, each), pod=each.pod, live=True)
    return sorted(found.values(), key=_order)


async def events(place: Place, attempt: Attempt) -> list[Json]:
    """The cluster keeps a pod's events for an hour, as a rule."""
    if attempt.live and not attempt.events:
        fields = f"involvedObject.uid={attempt.pod['metadata']['uid']}"
        found = await place.api.list(EVENT, place.namespace, fields=fields)
        return sorted(map(brief, found), key=lambda each: each["time"])
    return attempt.events


async def read(
    place: Place,
    run: Json,
    task: str,
    try_number: int | None,
    *,
    follow: bool,
    on_wait: Callable[[str], None],
    tail: int | None = None,
) -> AsyncIterator[bytes]:
    """With `follow` it waits for the try to start, and goes on until it ends. `tail` counts lines."""
    log = await _find(place, run, task, try_number, on_wait if follow else None)
    if log.attempt.live and not log.running and not podlogs.ran_briefly(log.attempt.pod):
        await log.use_archive()  # the node may have rotated it
    if follow and log.running:
        chunks = log.stream({"follow": "true"} | ({} if tail is None else {"tailLines": str(tail)}))
    elif tail is None:
        chunks = log.stream({})
    else:
        size = 16 * limits.KIB
        while (end := await log.tail(size)).cut and end.data.count(b"\n") <= tail and size < LONGEST_TAIL:
            size *= 4
        if tail:
            ending = b"\n" if end.data.endswith(b"\n") else b""
            yield b"\n".join(end.data.removesuffix(b"\n").rsplit(b"\n", tail)[-tail:]) + ending
        return
    async with aclosing(chunks):
        async for chunk in chunks:
            yield chunk


async def window(
    place: Place, run: Json, task: str, try_number: int | None, *, start: int | None = None, size: int = WINDOW_BYTES
) -> Window:
    """Up to `size` bytes from `start`. Without that: the end, from the start of a line."""
    log = await _find(place, run, task, try_number, None)
    if log.attempt.live and not log.running:  # the archive can seek, and knows the size
        await log.use_archive()
    return await (log.tail(size) if start is None else log.part(max(start, 0), size))


def _order(attempt: Attempt) -> tuple[int, str, int]:
    metadata = attempt.pod["metadata"]
    return attempt.try_number, metadata["creationTimestamp"], int(metadata["resourceVersion"])


@dataclass(slots=True)
class _Log:
    place: Place
    origin: str
    key: str
    attempt: Attempt

    @property
    def running(self) -> bool:
        return self.attempt.live and podlogs.is_running(self.attempt.pod)

    async def use_archive(self) -> bool:
        for each in await _kept(self.place, self.origin, self.key):
            if each.size is not None and each.pod["metadata"]["uid"] == self.attempt.pod["metadata"]["uid"]:
                self.attempt = each
        return not self.attempt.live

    async def stream(
        self, query: dict[str, str], start: int = 0, end: int | None = None
    ) -> AsyncGenerator[bytes, None]:
        """The query is for a pod, and the range for the archive."""
        if self.attempt.live:
            begun = False
            try:
                async with aclosing(podlogs.raw(self.place.api, self.attempt.pod, query)) as chunks:
                    async for chunk in podlogs.without_frames(chunks):
                        begun = True
                        yield chunk
                return
            except ApiError as error:
                if begun or (isinstance(error, Refused) and error.code == 403):
                    raise
                if not await self.use_archive():
                    raise Missing(f"the log of try {self.attempt.try_number} cannot be read: {error}") from error
        history, file, total = self.place.history, self.attempt.file, self.attempt.size or 0
        assert history
        assert file
        end = total if end is None else min(end, total)
        async for chunk in history.log(self.place.namespace, self.origin, self.key, file, start, end):
            yield chunk

    async def part(self, start: int, size: int) -> Window:
        """A pod's log has to be read from its beginning."""
        found, passed, total = bytearray(), 0, None
        async with aclosing(self.stream({}, start, start + size)) as chunks:
            async for chunk in chunks:
                found += chunk[max(start - passed, 0) :] if self.attempt.live else chunk
                passed += len(chunk)
                if len(found) > size:
                    break
            else:
                total = passed
        total = total if self.attempt.live else self.attempt.size
        return Window(bytes(found[:size]), start, total, self.running, self.attempt.try_number)

    async def tail(self, size: int) -> Window:
        if self.attempt.live and (found := await self._pod_tail(size)):
            return found
        total = self.attempt.size or 0
        found = await self.part(max(total - size, 0), size)
        data = _from_a_line(found.data) if found.start else found.data
        return replace(found, data=data, start=total - len(data))

    async def _pod_tail(self, size: int) -> Window | None:
        """None if it turns out to be in the archive alone."""
        # The lines that carry XComs count for the kubelet, and are not shown.
        lines, kept, length, seen, count = size // 16 + 200, deque[bytes](), 0, 0, 0
        async with aclosing(self.stream({"tailLines": str(lines + 200)}, end=0)) as chunks:
            async for chunk in chunks:
                kept.append(chunk)
                length, seen, count = length + len(chunk), seen + len(chunk), count + chunk.count(b"\n")
                while length - len(kept[0]) >= size:
                    length -= len(kept.popleft())
        if not self.attempt.live:
            return None
        data = b"".join(kept)[-size:]
        if seen <= size and count < lines:
            return Window(data, 0, seen, self.running, self.attempt.try_number)
        return Window(_from_a_line(data), None, None, self.running, self.attempt.try_number)


def _from_a_line(data: bytes) -> bytes:
    return data.partition(b"\n")[2] or data


async def _find(
    place: Place, run: Json, task: str, try_number: int | None, on_wait: Callable[[str], None] | None
) -> _Log:
    """With `on_wait` it waits for the try to start."""
    run, told = await whole(place, run), False
    follow = on_wait is not None and not is_archived(run)
    while True:
        # Until the operator has seen a run, it has no tasks to look for.
        if not follow or status_of(run).conditions:
            key, entry = await _instance(place, run, task)
            coming = not entry.live and not entry.ended
            wanted = try_number or entry.try_number + (1 if follow and coming else 0)
            found = _latest(await _live(place, run, key), wanted)
            if found and podlogs.has_started(found.pod):
                return _Log(place, origin_of(run), key, found)
            still = wanted > entry.try_number or (wanted == entry.try_number and entry.state is State.QUEUED)
            if not still and wanted and place.history:
                kept = _latest(await place.history.attempts(place.namespace, origin_of(run), key), wanted)
                if kept and kept.size is not None:
                    return _Log(place, origin_of(run), key, kept)
                found = found or kept
            if not follow or entry.ended or not still:
                raise Missing(_no_log(run, key, entry, wanted, found))
        if on_wait and not told:
            on_wait(f"Waiting for {task} to start.")
            told = True
        await asyncio.sleep(POLL_SECONDS)
        run = await place.named(DAG_RUN, name_of(run))


def _latest(found: list[Attempt], try_number: int) -> Attempt | None:
    return max((each for each in found if each.try_number == try_number), key=_order, default=None)


async def _instance(place: Place, run: Json, task: str) -> tuple[str, TaskStatus]:
    entries = await instances(place, run)
    key, *others = keys_of(run, entries, task)
    if others:
        raise KubedagError(f"{task} is mapped, with {len(others) + 1} instances. Name one, such as '{key}'.")
    return key, entries[key]


async def _live(place: Place, run: Json, key: str) -> list[Attempt]:
    if is_archived(run):
        return []
    labels = selector({names.RUN_LABEL: names.label(name_of(run)), names.INSTANCE_LABEL: names.label(key)})
    return [
        Attempt(podlogs.try_of(pod), pod, live=True)
        for pod in await place.api.list(POD, place.namespace, labels)
        if run["metadata"]["uid"] in (owner["uid"] for owner in pod["metadata"].get("ownerReferences", ()))
    ]


async def _kept(place: Place, origin: str, key: str) -> list[Attempt]:
    return await place.past(lambda history: history.attempts(place.namespace, origin, key), list[Attempt]())


def _no_log(run: Json, key: str, entry: TaskStatus, wanted: int, found: Attempt | None) -> str:
    why = f"See: kubedag why {name_of(run)} '{key}'"
    if not entry.try_number:
        return f"{key} has no log, since it has not run: its state is {entry.state}. {why}"
    if wanted > entry.try_number:
        return f"{key} has no try {wanted}. Its latest is {entry.try_number}."
    past = entry if wanted == entry.try_number else next((e for e in entry.history if e.try_number == wanted), None)
    said = f" Its status says: {past.message}" if past and past.message else ""
    if found and found.lost and not found.live:
        return f"try {wanted} of {key} has no log, since {found.lost}.{said}"
    if found or (past is entry and entry.state is State.QUEUED):
        return f"try {wanted} of {key} has no log, since its container has not started.{said}"
    if past and not past.pod:
        return f"try {wanted} of {key} has no log, since it had no pod.{said}"
    if is_archived(run):
        return f"the archive has no log of try {wanted} of {key}: it has expired, or its pod went first.{said}"
    return f"the pod of try {wanted} of {key} is gone, and its log with it.{said}"

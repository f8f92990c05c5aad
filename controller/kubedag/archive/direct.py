"""History straight from the store, for the server. It asks for the caller's rights before each answer."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from dataclasses import replace
from typing import ParamSpec, TypeVar

from kubedag.archive import returning
from kubedag.archive.files import fault
from kubedag.archive.history import MOST_LISTED, Attempt, Health, Query, Summary, Unavailable, summary_from
from kubedag.archive.store import Archive, attempt_path
from kubedag.cluster.api import Api
from kubedag.model import limits
from kubedag.model.base import Json
from kubedag.model.ticket import EXTRA_VERBS, RIGHTS, Extra, Purpose
from kubedag.reconcile.ports import Refused

log = logging.getLogger(__name__)

READ_SECONDS = 20
PART_BYTES = 2 * limits.MIB
P = ParamSpec("P")
R = TypeVar("R")

Require = Callable[[str, str, str], Awaitable[None]]
"""Takes a verb, a resource and a namespace, and raises Refused unless the caller has that right."""


async def _read(call: Callable[P, R], *args: P.args, **kwargs: P.kwargs) -> R:
    try:
        return await asyncio.wait_for(asyncio.to_thread(call, *args, **kwargs), READ_SECONDS)
    except Exception as error:  # each store has errors of its own
        log.warning("cannot read the archive", extra={"error": repr(error)})
        raise Unavailable(f"the archive cannot be read ({fault(error)}).") from error


class Direct:
    def __init__(self, archive: Archive, api: Api, require: Require) -> None:
        """`api` is the server's own."""
        self._archive, self._api, self._require = archive, api, require

    async def _check(self, purpose: Purpose, namespace: str) -> None:
        for verb, resource in RIGHTS[purpose]:
            await self._require(verb, resource, namespace)

    async def _check_also(self, resource: Extra, namespace: str) -> None:
        await self._require(EXTRA_VERBS[resource], resource, namespace)

    async def health(self, namespace: str) -> Health:
        return self._archive.health

    async def run(self, namespace: str, name: str) -> Json | None:
        await self._check("get", namespace)
        run = await _read(self._archive.run, namespace, name)
        if run and run["status"].get("pageBytes"):
            await self._check_also("dagrunpages", namespace)
        return run

    async def runs(self, namespace: str, query: Query) -> list[Json]:
        await self._check("list", namespace)
        limit = min(query.limit or MOST_LISTED, MOST_LISTED)
        return await _read(self._archive.runs, namespace, replace(query, limit=limit))

    async def latest(self, namespace: str, dags: Sequence[str]) -> list[Json]:
        await self._check("list", namespace)
        return await _read(self._archive.latest, namespace, dags)

    async def summaries(self, namespace: str, runs: Sequence[str]) -> dict[str, Summary]:
        await self._check("get", namespace)
        found = await _read(self._archive.summaries, namespace, runs)
        return {name: summary_from(rows) for name, rows in found.items()}

    async def definition(self, namespace: str, dag: str, sha256: str) -> Json | None:
        await self._check("get", namespace)
        await self._check_also("controllerrevisions", namespace)
        return await _read(self._archive.definition, namespace, dag, sha256)

    async def attempts(self, namespace: str, origin: str, key: str) -> list[Attempt]:
        await self._check("logs", namespace)
        found = await _read(self._archive.attempts, namespace, origin, key)
        try:
            await self._check_also("events", namespace)
        except Refused:
            return [replace(each, events=[]) for each in found]
        return found

    async def log(self, namespace: str, origin: str, key: str, file: str, start: int, end: int) -> AsyncIterator[bytes]:
        await self._check("logs", namespace)
        path = attempt_path(namespace, origin, key, file, ".log")
        while start < end and (
            part := await _read(self._archive.files.part, path, start, min(end, start + PART_BYTES))
        ):
            start += len(part)
            yield part

    async def bring_back(self, namespace: str, name: str) -> Json:
        await self._check("request", namespace)
        return await returning.bring_back(self._api, self._archive, namespace, name, _read)

"""A Backfill's pass. It takes up dates only as there is room, so a range of any length costs the same."""

import asyncio
from datetime import datetime
from itertools import islice

from kubedag.engine import backfill as rules
from kubedag.engine.timetable import RunInfo
from kubedag.model import names
from kubedag.model.backfill import BackfillSpec, BackfillStatus
from kubedag.model.base import Json, carry_times
from kubedag.model.exact import outlined
from kubedag.model.kinds import BACKFILL, DAG_RUN
from kubedag.model.parsing import parse
from kubedag.model.problems import Invalid, clip
from kubedag.model.progress import progress
from kubedag.reconcile.admission import NotYet, latest_definition
from kubedag.reconcile.answers import send_request
from kubedag.reconcile.dags import create_run
from kubedag.reconcile.definitions import Definition
from kubedag.reconcile.records import DagRecord, Key, Resource, RunRecord, key_of
from kubedag.reconcile.shared import Shared

DATES_IN_A_PASS = 200
MOST_COUNTED = 20_000
MOST_ACTIVE = 1000
_OVER = ("success", "failed", "cancelled")


async def step(shared: Shared, key: Key) -> datetime | None:
    if not (resource := shared.world.named(BACKFILL, key[0]).get(key[1])):
        return None
    work = _Pass(shared, resource)
    stall: Invalid | NotYet | None = None
    again = False
    if work.status.state not in _OVER:
        work.collect()
        try:
            again = await work.cancel() if work.spec.cancelled else await work.advance()
        except (Invalid, NotYet) as error:
            stall = error
    await shared.report(BACKFILL, resource.metadata, resource.status, work.summary(stall))
    return shared.clock.now() if again else None


class _Pass:
    def __init__(self, shared: Shared, resource: Resource) -> None:
        self._shared, self._metadata = shared, resource.metadata
        self._namespace, self._name = key_of(resource.metadata)
        self._request_id = f"backfill-{names.digest(resource.metadata['uid'])}"
        self._asked_at = datetime.fromisoformat(resource.metadata["creationTimestamp"])
        self.spec = parse(BackfillSpec, resource.spec)
        self.status = BackfillStatus.model_validate(resource.status)

    def _set(self, **fields: object) -> None:
        self.status = self.status.model_copy(update=fields)

    def _run(self, name: str) -> RunRecord | None:
        return self._shared.world.runs.get((self._namespace, name))

    def collect(self) -> None:
        """Counts the runs that have ended. One that was deleted did not succeed."""
        ended = {name: run for name in self.status.active if not (run := self._run(name)) or run.concluded}
        good = sum(run is not None and run.state == "success" for run in ended.values())
        active = {name: date for name, date in self.status.active.items() if name not in ended}
        self._set(active=active, succeeded=self.status.succeeded + good, failed=self.status.failed + len(ended) - good)

    async def cancel(self) -> bool:
        family = self._shared.world.family_of(self._namespace, self.spec.dag)
        ours = [run for run in family.active.values() if run.backfill == self._name or run.name in self.status.active]
        for run in ours:
            if run.state != "running":
                await self._ask(run, {"id": f"{self._request_id}-cancel", "action": "mark_failed"})
        self._set(state="running" if ours else "cancelled")
        return False

    async def advance(self) -> bool:
        """Says whether there is more to do at once."""
        definition = await latest_definition(self._shared, self._namespace, self.spec.dag)
        rules.check(self.spec, definition.plan, definition.timetable)
        await self._shared.renderer.check_params(definition.plan.spec, self.spec.params)
        if self.status.state == "queued":
            self._set(state="running", total=await self._count(definition))
        family = self._shared.world.family_of(self._namespace, self.spec.dag)
        dates = rules.dates(self.spec, definition.timetable, self._asked_at, self.status.cursor)
        for _ in range(DATES_IN_A_PASS):
            info, dag = next(dates, None), family.dag
            if info is None and not self.status.active:
                self._set(state="failed" if self.status.failed else "success")
            if not info or not dag or len(self.status.active) >= min(self.spec.max_active_runs, MOST_ACTIVE):
                return False
            if name := await self._take_up(dag, definition, family.rival("", info.logical_date), info):
                self._set(active=self.status.active | {name: info.logical_date})
            else:
                self._set(skipped=self.status.skipped + 1)
            self._set(cursor=info.logical_date)
        return True

    async def _count(self, definition: Definition) -> int | None:
        dates, total = rules.dates(self.spec, definition.timetable, self._asked_at), 0
        while found := sum(1 for _ in islice(dates, DATES_IN_A_PASS)):
            if (total := total + found) > MOST_COUNTED:
                return None
            await asyncio.sleep(0)
        return total

    async def _take_up(
        self, dag: DagRecord, definition: Definition, run: RunRecord | None, info: RunInfo
    ) -> str | None:
        """Returns the run that it now waits for. Done again after a crash, it finds its own earlier work."""
        if run and await self._has_asked(run):
            return run.name
        live = (run.state if run.concluded else "running") if run else None
        past = self._shared.world.history(self._namespace, self.spec.dag)
        match rules.treatment(self.spec, info.logical_date, live, past):
            case "create":
                spec = {
                    "runType": "backfill",
                    "backfill": self._name,
                    **outlined({"params": self.spec.params}),
                    "tasks": rules.tasks_of_new_run(self.spec, definition.plan),
                    "ignoreDependsOnPast": self.status.cursor is None,
                }
                return await create_run(self._shared, dag, info, spec)
            case "clear" if run:
                await self._ask(
                    run, {"id": self._request_id, "action": "clear", "tasks": self.spec.tasks, "useLatestDag": True}
                )
                return run.name
        return None

    async def _has_asked(self, run: RunRecord) -> bool:
        if run.backfill == self._name and run.metadata["creationTimestamp"] >= self._metadata["creationTimestamp"]:
            return True
        body = self.spec.reprocess != "none" and await self._shared.refresh(DAG_RUN, run.metadata)
        return bool(body) and any(each["id"] == self._request_id for each in (body or {})["spec"].get("requests", ()))

    async def _ask(self, run: RunRecord, request: Json) -> None:
        await send_request(self._shared, run, request | {"note": f"backfill {self._name}"})

    def summary(self, stall: Invalid | NotYet | None) -> BackfillStatus:
        status = self.status
        done = status.succeeded + status.failed + status.skipped
        waits = (run.reason for name in status.active if (run := self._run(name)) and run.state == "queued")
        message = f"{status.succeeded} succeeded, {status.failed} failed, {status.skipped} already had a run"
        message = clip(str(stall)) if stall else "the Dag is paused" if "DagPaused" in waits else message
        reason = stall.reason if stall else status.state.title()
        conditions = progress(status.state, reason, message, stalled=stall is not None)
        self._set(
            observed_generation=self._metadata["generation"],
            conditions=carry_times(conditions, status.conditions, self._shared.clock.now()),
            message=message,
            progress=f"{done}/{'many' if status.total is None and status.state != 'queued' else status.total or 0}",
        )
        return self.status

"""Checks that each period of the schedule is covered once, and what Backfills say of theirs."""

from datetime import datetime
from itertools import pairwise

from kubedag.model.base import stamp
from kubedag.model.kinds import BACKFILL
from tests.simulation.loop import EPOCH
from tests.simulation.people import DATES, PERIOD

LONGEST_LAG = 25


def broken_periods(simulation, people):
    if "schedule" not in people.spec:
        return
    lives = simulation.audit.of(people.namespace, "dag")
    backfills = {each["metadata"]["name"]: each for each in people.objects(BACKFILL)}
    for date in DATES:
        period, wanted = (stamp(date), stamp(date + PERIOD)), date != DATES[0]
        covering = sorted(
            (each for each in lives if _covers(each, period) and not _was_cancelled(each)), key=lambda each: each.pinned
        )
        wanted = wanted or any(_has_done(each, date) for each in backfills.values())
        if wanted and not covering and not any(_was_given_up(people, each, date) for each in lives):
            yield f"period lost: no run covers {period}"
        for earlier, later in pairwise(covering):
            if not _may_follow(people, earlier, later, backfills):
                yield f"period twice: {earlier.name} and {later.name} cover {period}"
    for life in lives:
        yield from _broken_dates(simulation, life)
    for name, backfill in backfills.items():
        yield from _broken_backfill(simulation, people.namespace, name, backfill["status"], lives)


def _covers(life, period):
    return (life.status.get("dataIntervalStart"), life.status.get("dataIntervalEnd")) == period


def _was_given_up(people, life, date):
    """People ended that date's run before it had a period: by a mark, or by deleting it when the schedule was due."""
    too_late = life.uid in people.deleted and life.deleted > (date + PERIOD - EPOCH).total_seconds() - LONGEST_LAG
    return life.spec.get("logicalDate") == stamp(date) and not life.pinned and bool(life.verbs or too_late)


def _was_cancelled(life):
    return life.status.get("reason") == "BackfillCancelled"


def _has_done(backfill, date):
    spec, asked_at = backfill["spec"], datetime.fromisoformat(backfill["metadata"]["creationTimestamp"])
    in_range = spec["from"] <= stamp(date) <= spec["to"] and date + PERIOD <= asked_at
    return in_range and backfill["status"]["state"] == "success"


def _may_follow(people, earlier, later, backfills):
    """Only once the earlier has gone, and then only because someone asked."""
    if earlier.deleted is None or earlier.deleted > later.pinned:
        return False
    backfill = backfills.get(later.spec.get("backfill"))
    asked = later.spec.get("runType", "manual") == "manual" or (backfill and backfill["spec"]["reprocess"] != "none")
    return bool(asked or later.restored or earlier.uid in people.deleted)


def _broken_dates(simulation, life):
    status = life.status
    if "logicalDate" not in status:
        return
    date = datetime.fromisoformat(status["logicalDate"])
    start = date if date in DATES else date - PERIOD
    if not _covers(life, (stamp(start), stamp(start + PERIOD))):
        yield f"period wrong: {life.name} is dated {stamp(date)}, and covers from {status['dataIntervalStart']}"
    first = min((each.time for each in _tasks_run(simulation, life)), default=None)
    # A mark of the whole run starts its teardowns.
    if first is not None and first < (start + PERIOD - EPOCH).total_seconds() and not life.verbs:
        yield f"period early: {life.name} started at {first}, before the end of its period"


def _broken_backfill(simulation, namespace, name, status, lives):
    counted = sum(status.get(each, 0) for each in ("succeeded", "failed", "skipped", "cancelled", "mismatched"))
    if status["state"] in ("success", "failed") and counted != status["total"]:
        yield f"period lost or twice: the backfill {name} counted {counted} of {status['total']} dates"
    if (asked := simulation.audit.cancelled.get((namespace, name))) is None:
        return
    # The operator hears of it late.
    heard = asked + (LONGEST_LAG if simulation.scenario.fault_rate else 3)
    for life in lives:
        meddled = life.restored or life.spec.get("requests")
        if life.spec.get("backfill") == name and not meddled and (life.began or 0) > heard:
            yield f"cancel ignored: {life.name} began at {life.began}, and {name} was cancelled at {asked}"


def _tasks_run(simulation, life):
    return [each for each in simulation.node.executions if each.run == life.uid and each.key[0] != "@"]

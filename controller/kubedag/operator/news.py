"""What is worth telling of a change of status. Tasks are not: an Event for each would add a write to each."""

from collections.abc import Iterator
from typing import NamedTuple

from kubedag.model.base import Json
from kubedag.model.kinds import BACKFILL, DAG_RUN, Kind
from kubedag.model.progress import HELD


class News(NamedTuple):
    reason: str
    message: str
    warning: bool = False


def of_status(kind: Kind, old: Json, new: Json) -> Iterator[News]:
    if kind is DAG_RUN:
        yield from _of_run(old, new)
    elif kind is BACKFILL and new["state"] != old.get("state") and new["state"] in ("success", "cancelled"):
        yield News("Succeeded" if new["state"] == "success" else "Cancelled", new["message"])
    before = {_trouble(each) for each in old.get("conditions", ())}
    for each in new.get("conditions", ()):
        if (trouble := _trouble(each)) and trouble not in before:
            yield News(each["reason"], each.get("message", ""), warning=True)


def _trouble(condition: Json) -> tuple[str, str] | None:
    """A stalled object, a failed run, or a write, an alert or lineage that does not go through."""
    name = condition["type"]
    undelivered = condition["status"] == "False" and name not in ("Finished", "Succeeded", "Ready")
    return (name, condition["reason"]) if name == "Stalled" or undelivered else None


def _of_run(old: Json, new: Json) -> Iterator[News]:
    for answer in new.get("requests", [])[len(old.get("requests", ())) :]:
        refused = answer["result"] == "refused"
        yield News("RequestRefused" if refused else "RequestApplied", f"{answer['id']}: {answer['message']}", refused)
    if new.get("startedAt") != old.get("startedAt"):
        yield News("Started", f"started as {new.get('runId')}")
    state = new.get("state")  # a run that cannot be read has only a reason
    as_it_was = "lastResult" in old and new.get("endedAt") == old.get("endedAt")
    if state == "success" and old.get("state") != "success" and not as_it_was:
        yield News("Succeeded", new.get("message") or f"{new.get('progress')} task instances ended")
    if new.get("reason") in HELD and new["reason"] != old.get("reason") and state != "failed":
        yield News(new["reason"], new.get("message", ""), warning=True)

"""The conditions of work that ends: a DagRun's and a Backfill's."""

from datetime import timedelta

from kubedag.model.base import Condition

KSTATUS = ("Reconciling", "Stalled")
HELD = frozenset(
    {
        *("DagNotFound", "DagInvalid", "Restored", "SnapshotLost", "PageLost", "NewerFormat", "Fault"),
        *("PoolNotFound", "PoolTooSmall", "QuotaTooSmall", "HistoryExpired"),
    }
)
"""The reasons of a run that goes on only once somebody acts."""
SYNCED, WRITE_REFUSED = "Synced", "WriteRefused"
"""The condition, and its reason, of an object that waits for a write that Kubernetes does not take."""
STATUS_REFUSED, CLEANUP_REFUSED = "StatusRefused", "CleanupRefused"
"""The reasons of the Events that say so where no status can."""
REPEAT_EVENT = timedelta(minutes=2)


def progress(state: str, reason: str, message: str, *, stalled: bool = False) -> list[Condition]:
    """`Finished` and `Succeeded`, then what Flux and Helm read: without it they would take any run for healthy."""
    finished = state not in ("queued", "running")
    facts = {"Finished": str(finished), "Succeeded": str(state == "success") if finished else "Unknown"}
    if stalled or state == "failed":
        facts["Stalled"] = "True"
    elif not finished:
        facts["Reconciling"] = "True"
    common = {"reason": reason, "message": message}
    return [Condition.model_validate({"type": name, "status": holds, **common}) for name, holds in facts.items()]

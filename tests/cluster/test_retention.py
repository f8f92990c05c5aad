"""History stays within its caps, and what has expired is never taken for what never was."""

import json

import pytest

from tests.support.manifests import name_of, reasons, states, tasks

pytestmark = pytest.mark.disruptive

EMPTY = {"id": "a", "empty": {}}
WEEK = {"schedule": "@daily", "startDate": "2024-01-01", "endDate": "2024-01-07", "catchup": True}


def test_old_runs_pods_and_snapshots_go(ns, cluster, redeploy):
    unused = ns.run([EMPTY], "gone")
    ns.delete("Dag", "gone")
    ns.delete("DagRun", name_of(unused))
    pinned = ns.run([{"id": "good", "bash": "echo kept"}, {"id": "bad", "bash": "false"}], "pods")
    ns.delete("Dag", "pods")
    ns.dag([EMPTY | {"dependsOnPast": True}], **WEEK)
    ns.wait(lambda: [run.get("status", {}).get("state") for run in ns.runs().values()] == ["success"] * 7, "seven runs")

    # For this namespace alone, so that the caps count nothing else.
    cluster.upgrade(watchNamespace=ns.name, retention={"runsPerDag": 2, "minAge": "1s", "pods": 1})
    ns.wait(lambda: list(ns.runs()) == ["2024-01-06T00:00:00Z", "2024-01-07T00:00:00Z"], "the two newest runs alone")
    ns.wait(lambda: [name_of(pod) for pod in ns.pods()] == [tasks(pinned)["bad"]["pod"]], "the failed pod alone")
    ns.wait(
        lambda: not ns.find("ControllerRevision", unused["status"]["snapshot"]["name"]), "the unused snapshot to go"
    )
    assert ns.find("ControllerRevision", pinned["status"]["snapshot"]["name"])
    assert ns.finish(pinned)["status"] == pinned["status"]
    # Nothing went before it was in the archive.
    ns.wait(lambda: ns.kubedag("runs", "dag").stdout.count("success") == 7, "the server to list all seven")
    assert ns.kubedag("logs", name_of(pinned), "good").stdout == "kept\n"

    ns.delete("Dag", "dag")
    dag = ns.dag([EMPTY | {"dependsOnPast": True}], **WEEK)
    assert (dag["status"]["lastScheduled"], len(ns.runs())) == ("2024-01-07T00:00:00Z", 2)

    days = ("--from", "2023-12-31", "--to", "2024-01-06")
    preview = json.loads(ns.kubedag("backfill", "dag", *days, "--dry-run", "-o", "json").stdout)["dates"]
    assert [(each["action"], each.get("state")) for each in preview] == [("create", None), *[("skip", "success")] * 6]
    assert ns.finish(ns.trigger(logicalDate="2024-01-02"))["status"]["reason"] == "DuplicateLogicalDate"
    ns.kubedag("backfill", "dag", "--from", "2024-01-01", "--to", "2024-01-07", "--yes", "--wait")
    assert [each["status"]["skipped"] for each in ns.list("Backfill")] == [7]

    assert not any("kubedag.io/expired-through" in run["metadata"].get("annotations", {}) for run in ns.list("DagRun"))
    lone = ns.trigger(logicalDate="2023-12-31T12:00:00Z")
    assert reasons(ns.wait_for_run(lone, reason="HistoryExpired")) == {"a": "HistoryExpired"}
    ns.request(lone, "mark_success", "a")
    assert states(ns.finish(lone)) == {"a": "success"}

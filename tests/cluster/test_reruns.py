"""Periods, reruns and the previous run, through the real CRDs, policies and command line."""

import json

from tests.cluster.test_backfills import IDLE, backfill, outcome
from tests.support.manifests import resource

TELLS = "{{ data_interval_start.day }}-{{ data_interval_end.day }}-{{ params.client }}"
PARAMS = {"client": {"type": "string", "default": "all"}}


def test_each_period_is_covered_once_and_reprocess_gives_a_run_its_period_and_new_params(ns, recorder):
    ns.dag([recorder.bash("a", label=TELLS)], **IDLE, params=PARAMS)
    before = {"start": "2024-01-20T00:00:00Z", "end": "2024-01-21T00:00:00Z"}
    old = ns.trigger(logicalDate="2024-01-21", dataInterval=before)
    ns.kubedag("trigger", "dag", "--logical-date", "2024-01-22", "--wait")
    ns.finish(old)
    days = ("backfill", "dag", "--from", "2024-01-21", "--to", "2024-01-22", "--yes", "--wait")
    refused = ns.kubedag(*days, check=False)
    assert (refused.returncode, f"the run {old} has the date 2024-01-21" in refused.stderr) == (1, True)
    ns.kubedag(*days, "--reprocess", "completed", "-p", "client=acme")
    assert sorted(recorder.labels()) == ["20-21-all", "21-22-acme", "22-23-acme", "22-23-all"]
    assert 'client="acme"' in ns.kubedag("get", old).stdout

    early = ns.kubedag("trigger", "dag", "--logical-date", "2999-01-01")
    assert "2999-01-02T00:00:00Z" in early.stderr
    assert "2999-01-02T00:00:00Z" in ns.wait_for_run(early.stdout.strip(), reason="NotDue")["status"]["message"]


def test_a_cancel_or_a_deletion_stops_what_waits_for_a_pool_and_keeps_old_results(ns, recorder):
    ns.apply(resource("Pool", "p", slots=1))
    ns.dag([recorder.bash("a", label="{{ ds }}", pool="p")], **IDLE)
    done = ns.finish(ns.trigger(logicalDate="2024-01-01"))
    name = done["metadata"]["name"]
    ns.kubedag("pause", "pool/p")
    for stop in (("patch", "--type", "merge", "--patch", json.dumps({"spec": {"cancelled": True}})), ("delete",)):
        ns.apply(backfill(stop[0], "2024-01-01", "2024-01-02", reprocess="completed"))
        ns.wait_for_run(name, state="queued", reason="PoolPaused")
        ns.wait_for_run("dag-20240102t000000", reason="PoolPaused")
        ns.kubectl(stop[0], "backfill", stop[0], *stop[1:])
        after = ns.wait_for_run(name, state="success")["status"]
        ns.wait_for_run("dag-20240102t000000", state="failed", reason="BackfillCancelled")
        assert (after["tasks"], after["endedAt"]) == (done["status"]["tasks"], done["status"]["endedAt"])
        assert stop[0] == "delete" or outcome(ns, "patch") == ("cancelled", 0, 0, 0)
    ns.kubedag("unpause", "pool/p")
    ns.apply(backfill("rest", "2024-01-01", "2024-01-02"))
    assert (outcome(ns, "rest"), recorder.labels()) == (("success", 1, 0, 1), ["2024-01-01", "2024-01-02"])


def test_a_cleared_day_gets_the_place_of_the_day_that_waits_for_it(ns, recorder):
    recorder.release()
    recorder.release("2024-01-01", code=1)
    task = recorder.bash("a", label="{{ ds }}", hold=True, dependsOnPast=True)
    ns.dag([task], **IDLE | {"endDate": "2024-01-02"}, catchup=True, maxActiveRuns=1)
    ns.wait(lambda: len(ns.runs()) == 2, "the second day")
    ns.wait_for_run("dag-20240102t000000", reason="WaitingForPast")
    recorder.release("2024-01-01")
    ns.request("dag-20240101t000000", "clear")
    assert ns.finish("dag-20240102t000000")["status"]["state"] == "success"
    assert recorder.labels() == ["2024-01-01", "2024-01-01", "2024-01-02"]

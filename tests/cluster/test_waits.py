"""Waits, triggers and assets, through kubectl and the command line. tests/simulation has the cases."""

import json
from pathlib import Path

from kubedag.model import names
from tests.support.manifests import states, tasks

EXAMPLE = Path(__file__).parents[2] / "examples/assets.yaml"
DAY = "2026-02-01"


def test_a_producer_starts_a_consumer_and_so_do_kubectl_and_the_command_line(ns):
    uri = "s3://warehouse/orders"
    ns.apply(EXAMPLE.read_text())
    ns.wait_for_dag("orders-report")

    def reports(count):
        found = ns.wait(
            lambda: len(runs := ns.list("DagRun", "kubedag.io/dag=orders-report")) == count and runs, f"{count} reports"
        )
        return sorted((ns.finish(run) for run in found), key=lambda run: run["spec"]["runAfter"])

    producer = ns.trigger("orders-export")
    (first,) = reports(1)
    assert first["spec"]["assetEvents"][0]["run"] == producer
    assert tasks(first)["report"]["xcom"] == {"return_value": f'"reporting on {uri}"'}

    for _ in range(2):
        assert "Recorded event 2" in ns.kubedag("emit", uri, "--extra", '{"rows": 3}', "--id", "once").stdout
    assert json.loads(reports(2)[1]["spec"]["assetEvents"][0]["extra"]) == {"rows": 3}

    (asset,) = ns.list("Asset")
    steps = [{"op": "add", "path": "/spec/requests/-", "value": {"id": "by-hand"}}]
    ns.kubectl("patch", "asset", asset["metadata"]["name"], "--type", "json", "-p", json.dumps(steps))
    assert [event["id"] for event in reports(3)[2]["spec"]["assetEvents"]] == ["by-hand"]
    assert ns.kubedag("assets").stdout.splitlines()[1].split()[:2] == [uri, "3"]


def test_a_run_waits_for_a_person_a_time_and_other_dags_with_no_pod(ns):
    ns.dag([{"id": "gate", "waitFor": {"approval": {}}}], "child", params={"from": {"type": "string"}})
    trigger = {"dag": "child", "logicalDate": "{{ ds }}", "params": {"from": "{{ dag.dag_id }}"}, "wait": True}
    parent = [
        {"id": "pause", "waitFor": {"delay": "500ms"}},
        {"id": "start", "dependsOn": ["pause"], "triggerDag": trigger},
        {"id": "watch", "waitFor": {"task": {"dag": "child", "id": "gate"}}},
        {"id": "bored", "waitFor": {"time": "2999-01-01", "timeout": 1, "softFail": True}},
    ]
    ns.dag(parent)
    run = ns.trigger(logicalDate=DAY)
    child = ns.wait_for_task(run, "start", reason="WaitingForRun")["awaits"]["run"]
    ns.wait_for_task(child, "gate", reason="WaitingForApproval")
    assert "waits for a person's approval" in ns.kubedag("why", child, "gate").stdout
    ns.kubedag("approve", child, "--note", "looks right")

    assert states(ns.finish(run)) == {"pause": "success", "start": "success", "watch": "success", "bored": "skipped"}
    assert ns.get("DagRun", child)["spec"]["params"] == {"from": "dag"}
    assert ns.pods() == []


def test_more_events_than_an_asset_lists_wait_out_a_pause(ns):
    count = {"id": "count", "bash": "echo {{ triggering_asset_events['a'] | length }}"}
    ns.dag([count], paused=True, assets={"any": ["a", "b", "c", "d"]})
    name = names.asset_name("a")
    for start in (0, 256):
        ns.patch("Asset", name, {"spec": {"requests": [{"id": f"e{start + at}"} for at in range(256)]}})
        ns.wait_until("Asset", name, lambda asset, total=start + 256: asset.get("status", {}).get("count") == total)
    ns.patch("Dag", "dag", {"spec": {"paused": False}})
    runs = ns.wait(lambda: len(found := ns.list("DagRun")) == 2 and found, "two runs")
    assert sorted(each["number"] for run in runs for each in run["spec"]["assetEvents"]) == [*range(1, 513)]
    assert {tasks(ns.finish(run))["count"]["xcom"]["return_value"].strip('"') for run in runs} == {"500", "12"}

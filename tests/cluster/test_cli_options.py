"""kubectl's own options, and the filters and flags that the other tests of the command line leave out."""

import json

import yaml

from tests.cli.offline import called_in
from tests.support.commands import KUBEDAG, run
from tests.support.manifests import name_of, states

EMPTY = [{"id": "a", "empty": {}}]


def test_kubeconfig_and_context_choose_the_place_before_or_after_the_command(ns, tmp_path):
    config = yaml.safe_load(ns.kubeconfig.read_text())
    config["contexts"].append({"name": "ours", "context": config["contexts"][0]["context"] | {"namespace": ns.name}})
    config["current-context"] = "absent"
    (file := tmp_path / "kubeconfig").write_text(yaml.safe_dump(config))
    ns.dag(EMPTY, "kept", owner="data-eng, finance")
    ns.dag(EMPTY, "other")

    plugin = KUBEDAG.with_name("kubectl-dag")
    listed = run(plugin, "--kubeconfig", file, "list", "--owner", "finance", "--context", "ours", "-o", "yaml").stdout
    assert ("kept" in listed, "other" in listed, bool(yaml.safe_load(listed))) == (True, False, True)
    refused = run(KUBEDAG, "list", "--kubeconfig", file, "--context", "typo", check=False)
    assert (refused.returncode, "--context" in refused.stderr) == (1, True)


def test_a_run_id_and_a_backfill_that_reprocesses_backwards(ns):
    def answer(*arguments: str) -> dict:
        return json.loads(called_in(ns, *arguments, "-o", "json").stdout)

    ns.dag(EMPTY, schedule="@daily", startDate="2999-01-01")
    first = answer("trigger", "dag", "--logical-date", "2026-03-01", "--run-id", "by_hand", "--wait")
    assert first["status"]["runId"] == "by_hand"

    days = ("--from", "2026-03-01", "--to", "2026-03-02", "--max-active-runs", "1")
    assert (
        answer("backfill", "dag", *days, "--reprocess", "completed", "--backwards", "--wait")["status"]["succeeded"]
        == 2
    )
    by_start = sorted(ns.list("DagRun"), key=lambda each: each["status"]["startedAt"])
    assert [each["status"]["logicalDate"][:10] for each in by_start] == ["2026-03-02", "2026-03-01"]
    assert name_of(by_start[1]) == name_of(first)
    assert len(answer("runs", "dag", "--limit", "1")["items"]) == 1


def test_patterns_relatives_params_and_answers(ns):
    def said(*arguments, code=0):
        return called_in(ns, *arguments, code=code).stdout

    chain = [*EMPTY, {"id": "load_eu", "empty": {}, "dependsOn": ["a"]}, {"id": "ask", "waitFor": {"approval": {}}}]
    ns.dag(chain, schedule="@daily", startDate="2999-01-01", params={"size": {"default": 1}})
    ns.patch("Dag", "dag", {"metadata": {"labels": {"team": "sales"}}})
    assert ["dag" in said("list", "-l", f"team={team}") for team in ("sales", "other")] == [True, False]
    assert json.loads(said("schedule", "dag", "-o", "json"))["next"][0]["logicalDate"] == "2999-01-01T00:00:00Z"

    day = ("--from", "2026-03-01", "--to", "2026-03-01")
    said("backfill", "dag", *day, "--task", "load_*", "--upstream", "-p", "size=2", "--wait")
    (filled,) = ns.list("DagRun")
    assert states(filled) == {"a": "success", "load_eu": "success", "ask": "removed"}
    assert filled["spec"]["params"] == {"size": 2}
    preview = json.loads(said("mark", "dag", "failed", *day, "-t", "load_??", "--upstream", "--dry-run", "-o", "json"))
    assert {each["task"] for each in preview["runs"][0]["tasks"]} == {"a", "load_eu"}
    assert states(ns.get("DagRun", name_of(filled))) == states(filled)

    name = said("trigger", "dag", "--conf", '{"size": 3}').strip()
    ns.wait_for_task(name, "ask", state="deferred")
    said("note", name, "looks odd", "--task", "ask")
    said("reject", name, "--note", "not today", "--wait")
    shown = said("get", name, "--all")
    assert [each for each in (f"{name}: failed", "size=3", "looks odd", "not today") if each not in shown] == []

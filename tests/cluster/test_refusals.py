"""Writes that Kubernetes refuses: each shows on what waits for it, and holds up nothing else."""

import json
from contextlib import contextmanager

from tests.support.api import ApiError
from tests.support.manifests import condition, name_of, reasons, resource, states, tasks

EMPTY = [{"id": "a", "empty": {}}]


def quota(ns, **hard):
    ns.create(resource("ResourceQuota", "quota", hard=hard) | {"apiVersion": "v1"})
    ns.wait_until("ResourceQuota", "quota", lambda it: len(it["status"].get("used", ())) == len(hard), "be counted")


@contextmanager
def denying(cluster, ns, dry_run, *rules):
    """An admission policy for this namespace alone. `dry_run` is a request that it refuses."""
    common = {"apiVersion": "admissionregistration.k8s.io/v1", "metadata": {"name": ns.name}}
    scope = {"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": ns.name}}}
    matches = [
        {"apiGroups": ["*"], "apiVersions": ["*"], "operations": [verb], "resources": [what]} for verb, what in rules
    ]
    policy = {
        "matchConstraints": scope | {"resourceRules": matches},
        "validations": [{"expression": "false", "message": "not here"}],
    }
    specs = {
        "ValidatingAdmissionPolicy": policy,
        "ValidatingAdmissionPolicyBinding": {"policyName": ns.name, "validationActions": ["Deny"]},
    }

    def is_enforced():
        try:
            dry_run()
        except ApiError as error:
            return "not here" in error.message
        return False

    try:
        for kind, spec in specs.items():
            cluster.create(common | {"kind": kind, "spec": spec})
        ns.wait(is_enforced, "the policy to be enforced")
        yield
    finally:
        for kind in specs:
            cluster.delete(kind, ns.name)


def findings(ns):
    report = json.loads(ns.kubedag("doctor", "-o", "json", check=False).stdout)
    return "\n".join(each["message"] for each in report if each["result"] != "ok")


def warned(ns):
    events = ns.list("Event", fields="source=kubedag,type=Warning")
    return {(each["involvedObject"]["name"], each["reason"]) for each in events}


def test_a_namespace_that_gets_no_pod_starves_no_other(ns, make_namespace):
    quota(ns, pods="0")
    ns.dag([{"id": "m", "bash": "true", "expand": {"x": "{{ range(600) | list }}"}}])
    ns.wait_for_run(ns.trigger(), reason="QuotaTooSmall", counts={"queued": 500, "scheduled": 100})
    assert states(make_namespace().run([{"id": "a", "bash": "true"}])) == {"a": "success"}


def test_a_task_larger_than_its_quota_says_that_it_can_never_start(ns):
    quota(ns, **{"requests.memory": "1Gi"})
    sizes = {"huge": "1500M", "fits": "0.5Gi"}
    ns.dag(
        {"id": task, "bash": "true", "executorConfig": {"resources": {"requests": {"memory": size}}}}
        for task, size in sizes.items()
    )
    run = ns.wait_for_run(ns.trigger(), reason="QuotaTooSmall", counts={"queued": 1, "success": 1})
    assert "can never start" in tasks(run)["huge"]["message"]
    ns.delete("ResourceQuota", "quota")
    assert [(task["state"], task["try"]) for task in tasks(ns.finish(run)).values()] == [("success", 1)] * 2


def test_a_full_quota_on_any_kind_shows_on_what_waits_for_it(ns):
    known = {
        "small": EMPTY,
        "paged": [{"id": "m", "empty": {}, "expand": {"x": "{{ range(params.n) | list }}"}}],
        "producer": [{"id": "a", "empty": {}, "outlets": ["table"]}],
        "parent": [{"id": "a", "triggerDag": {"dag": "small"}}],
    }
    for dag, work in known.items():  # so that their snapshots are stored
        ns.dag(work, dag, params={"n": {"default": 1}})
        ns.finish(ns.trigger(dag))
    ns.delete("Asset", name_of(ns.list("Asset")[0]))
    ns.dag(EMPTY, "unpinned")
    ns.dag(EMPTY, "daily", schedule="@daily", startDate="2020-01-01", endDate="2020-01-03", paused=True)
    ns.finish(ns.trigger("small"))
    hard = {"controllerrevisions.apps": 0, "dagrunpages.kubedag.io": 0, "assets.kubedag.io": 0}
    hard["dagruns.kubedag.io"] = len(ns.list("DagRun")) + 5
    quota(ns, **{f"count/{kind}": str(count) for kind, count in hard.items()})

    for dag in ("small", "unpinned", "paged", "producer"):
        ns.trigger(dag, name=dag, params={"n": 200} if dag == "paged" else {})
    ns.trigger("parent", name="parent")
    ns.dag(EMPTY, "once", schedule="@once", startDate="2020-01-01")
    ns.dag(EMPTY, "consumer", assets={"all": ["other"]})
    ns.create(resource("Backfill", "days", dag="daily", **{"from": "2020-01-01", "to": "2020-01-02"}))
    waiting = {
        ("DagRun", "unpinned"): "controllerrevisions",
        ("DagRun", "paged"): "dagrunpages",
        ("DagRun", "producer"): "assets",
        ("Dag", "once"): "dagruns",
        ("Dag", "consumer"): "assets",
        ("Backfill", "days"): "controllerrevisions",
    }
    for (kind, name), what in waiting.items():
        fact = "Synced" if kind == "DagRun" else "Stalled"
        said = condition(ns.wait_until(kind, name, lambda it, fact=fact: condition(it, fact), "say why"), fact)
        assert (said["reason"], f"count/{what}" in said["message"]) == ("WriteRefused", True), said
    assert reasons(ns.wait_for_run("parent", reason="QuotaExceeded")) == {"a": "QuotaExceeded"}
    assert ns.finish("small")["status"]["state"] == "success"
    ns.wait(lambda: {(name, "WriteRefused") for _, name in waiting} <= warned(ns), "an Event on each")
    found = findings(ns)
    assert [name for kind, name in waiting if f"{kind} {name} " not in found] == []

    ns.delete("ResourceQuota", "quota")
    for kind, name in waiting:
        ns.wait_until(kind, name, lambda it: "WriteRefused" not in json.dumps(it["status"]), "go on")
    assert {ns.finish(run)["status"]["state"] for run in ("unpinned", "paged", "producer", "parent")} == {"success"}


def test_a_refused_status_or_finalizer_shows_and_loses_nothing(ns, cluster, recorder):
    ns.dag([recorder.bash("a", hold=True), recorder.bash("b", dependsOn=["a"], hold=True)])
    run = ns.trigger()
    pod = ns.wait_for_task(run, "a", state="running")["pod"]
    with denying(
        cluster, ns, lambda: ns.patch("Pod", pod, {}, dryRun="All"), ("UPDATE", "pods"), ("UPDATE", "pools/status")
    ):
        ns.create(resource("Pool", "pool", slots=1))
        recorder.release("a")
        recorder.started("b")
        said = condition(ns.wait_until("DagRun", run, lambda it: condition(it, "Synced"), "say why"), "Synced")
        assert "not here" in said["message"]
        ns.wait(lambda: ("pool", "StatusRefused") in warned(ns), "an Event on the Pool")
        assert "Pool pool had StatusRefused" in findings(ns)
    recorder.release("b")
    assert not condition(ns.finish(run), "Synced")
    ns.wait(lambda: not ns.held_pods(), "the pods to be released")
    assert recorder.labels() == ["a", "b"]

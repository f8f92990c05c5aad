"""Runs and namespaces that go while their tasks run, and runs that come back."""

import pytest

from tests.support.manifests import name_of, states


@pytest.mark.parametrize("cascade", ["background", "foreground", "orphan"])
def test_deleting_a_run_stops_its_pods_and_starts_no_more(ns, recorder, cascade):
    ns.dag([recorder.bash("a", hold=True, retries=3, retryDelay=0), recorder.bash("b", dependsOn=["a"])])
    run = ns.trigger()
    recorder.started("a")
    ns.kubectl("delete", "dagrun", run, f"--cascade={cascade}", "--timeout", "2m")
    ns.wait(lambda: not ns.held_pods() and not recorder.alive(), "its pod to be stopped and released")
    assert recorder.labels() == ["a"]


def test_a_namespace_goes_with_tasks_in_flight(ns, cluster, recorder):
    """One run can store its outcome. One would need a page for that, and one cannot even be read."""
    ns.dag([recorder.bash("a", hold=True, retries=3, retryDelay=0)], schedule="@once", startDate="2020-01-01")
    followers = [{"id": f"t{at}", "empty": {}, "dependsOn": ["b"]} for at in range(200)]
    ns.dag([recorder.bash("b", label="{{ run_id }}", hold=True), *followers], "large")
    for name in ("paged", "newer"):
        ns.trigger("large", name=name, runId=name)
    for label in ("a", "paged", "newer"):
        recorder.started(label)
    ns.patch("DagRun", "newer", {"status": {"format": 99, "revision": 99}}, subresource="status")
    ns.wait_for_run("newer", reason="NewerFormat")
    cluster.delete("Namespace", ns.name)
    ns.wait(lambda: not cluster.find("Namespace", ns.name), "the namespace to go", timeout=300)
    assert (sorted(recorder.labels()), recorder.alive()) == (["a", "newer", "paged"], [])


def test_a_run_restored_from_a_backup_is_held_until_someone_decides(ns, recorder):
    ns.dag([recorder.bash("a", hold=True)])
    name = ns.trigger()
    recorder.started("a")
    backup = ns.wait_for_run(name, counts={"running": 1})
    recorder.release()
    ns.finish(name)
    ns.kubectl("delete", "dagrun", name)

    # Some tools restore the status too, and others drop it.
    annotations = backup["metadata"]["annotations"]
    copy = ns.create(backup | {"metadata": {"name": name, "annotations": annotations}})
    assert "backup" in ns.wait_for_run(copy, state="queued", reason="Restored")["status"]["message"]
    ns.patch(
        "DagRun", name_of(copy), [{"op": "replace", "path": "/status", "value": backup["status"]}], subresource="status"
    )
    ns.wait_for_run(copy, state="queued", reason="Restored")
    assert recorder.labels() == ["a"]

    ns.request(copy, "clear")
    assert states(ns.finish(copy)) == {"a": "success"}
    assert recorder.labels() == ["a", "a"]

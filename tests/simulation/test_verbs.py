"""Each verb of a request does what it says and no more, whenever it arrives."""

from typing import get_args

import pytest

from kubedag.model.kinds import DAG_RUN
from kubedag.model.names import UID_ANNOTATION
from kubedag.model.run import Action
from tests.simulation.calm import work
from tests.simulation.people import NAMESPACE, manifest


def restore(world, *, has_status=False):
    """Makes a run look like a copy, from a backup, of one that had been given pods."""
    world.dag("d", work("a"), work("b", "a"))
    copied = {"annotations": {UID_ANNOTATION: "the-original"}}
    if has_status:
        world.trigger("d", "r", runAfter="2026-03-01T00:00:20Z")
        world.wait(5)
        world.do(world.store.patch(DAG_RUN, NAMESPACE, "r", {"metadata": copied}))
    else:
        copy = manifest("r", dag="d")
        world.do(world.store.create(DAG_RUN, copy | {"metadata": copy["metadata"] | copied}))
    world.wait(5)
    assert ("snapshot" in world.status("r")) == has_status
    assert world.status("r")["reason"] == "Restored"


def answers(world):
    return [each["result"] for each in world.status("r")["requests"]]


def test_a_note_that_reaches_a_restored_run_between_its_clear_and_its_first_write_changes_nothing(world):
    restore(world)
    patch = world.store.patch

    async def note_before_the_stamp(kind, namespace, name, change):
        if UID_ANNOTATION in change.get("metadata", {}).get("annotations", ()):
            requests = [*world.get(kind, name)["spec"]["requests"], {"id": "n", "action": "note", "note": "hello"}]
            await patch(kind, namespace, name, {"spec": {"requests": requests}})
        return await patch(kind, namespace, name, change)

    world.store.patch = note_before_the_stamp
    world.ask("r", "clear")
    world.wait(30)
    assert (world.ran(), world.status("r")["state"], answers(world)) == (["a", "b"], "success", ["applied"] * 2)


@pytest.mark.parametrize(("action", "result"), [("note", "applied"), ("approve", "refused"), ("reject", "refused")])
def test_only_a_clear_or_a_mark_releases_a_restored_run(world, action, result):
    restore(world)
    world.ask("r", action)
    world.wait(30)
    assert (world.ran(), world.status("r")["reason"], answers(world)) == ([], "Restored", [result])


@pytest.mark.parametrize("has_status", [False, True])
def test_a_clear_that_is_refused_does_not_release_a_restored_run(world, has_status):
    restore(world, has_status=has_status)
    world.ask("r", "clear", tasks=["typo"])
    world.wait(30)
    assert (world.ran(), world.status("r")["reason"], answers(world)) == ([], "Restored", ["refused"])
    world.ask("r", "clear")
    world.wait(30)
    assert world.ran() == ["a", "b"]


@pytest.mark.parametrize("action", ["note", "approve", "reject", "clear"])
def test_a_note_or_a_refused_request_does_not_start_a_run_that_was_failed_before_it_had_tasks(world, action):
    world.trigger("d", "r")
    world.ask("r", "mark_failed")
    world.wait(5)
    world.dag("d", work("a"))
    world.ask("r", action, tasks=["typo"])
    world.wait(30)
    assert (world.ran(), world.status("r")["state"], "snapshot" in world.status("r")) == ([], "failed", False)


@pytest.mark.parametrize("action", sorted(set(get_args(Action)) - {"clear", "note"}))
def test_use_latest_dag_is_refused_without_a_clear(world, action):
    world.dag("d", {"id": "ask", "waitFor": {"approval": "Go on?"}})
    world.trigger("d", "r")
    world.wait(5)
    world.ask("r", action, useLatestDag=True)
    world.wait(5)
    assert (world.task("r", "ask")["state"], answers(world)) == ("deferred", ["refused"])


def test_a_note_does_not_silence_a_lateness_that_is_yet_to_be_reported(world):
    late = [{"when": ["late"], "lateAfter": "10m", "connection": "mail", "to": "team@example.com"}]
    world.dag("d", {"id": "slow", "waitFor": {"delay": "1h"}}, alerts=late)
    world.trigger("d", "r")
    world.wait(5)
    world.do(world._replicas[-1].controller.stop())
    world.wait(700)
    world.ask("r", "note", note="why is this slow?")
    world.restart()
    world.wait(30)
    assert len(world.ran("@late")) == 1


def test_a_note_on_a_task_that_the_run_does_not_have_is_refused(world):
    world.dag("d", work("a"))
    world.trigger("d", "r")
    world.wait(30)
    for name in ("nosuch", "a[3]", "a"):
        world.ask("r", "note", note="hello", tasks=[name])
    world.wait(5)
    assert (answers(world), world.status("r")["state"]) == (["refused", "refused", "applied"], "success")
    assert 'no task matches "nosuch"' in world.status("r")["requests"][0]["message"]


@pytest.mark.parametrize("timeout", [False, True])
def test_a_stopped_run_is_no_success_until_its_tasks_have_run(world, timeout):
    world.dag("d", {"id": "a", "waitFor": {"approval": "Go on?"}}, work("b", "a"), dagrunTimeout="5m")
    world.trigger("d", "r")
    world.wait(5)
    if not timeout:
        world.ask("r", "mark_failed")
    world.wait(600)
    world.restart()
    world.ask("r", "clear", onlyFailed=True)
    world.wait(60)
    world.ask("r", "approve")
    world.wait(30)
    assert (world.status("r")["state"], world.ran()) == ("success", ["b"])

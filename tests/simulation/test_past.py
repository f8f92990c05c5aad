"""Runs that wait for earlier runs: who is exempt, and that no limit makes two runs wait for each other."""

import pytest

from kubedag.model.kinds import BACKFILL, DAG, POOL
from tests.simulation.calm import work
from tests.simulation.people import manifest
from tests.simulation.test_backfills import IDLE, day, outcome, start

CATCHUP = {"schedule": "@daily", "startDate": "2026-02-10", "endDate": "2026-02-13", "catchup": True}


def order(world, key="a"):
    """The days of the runs in which that task started."""
    days = {run["metadata"]["uid"]: int(run["status"]["logicalDate"][8:10]) for run in world.runs("d")}
    return [days[each.run] for each in world.node.executions if each.key == key]


def most_at_once(world):
    """Returns a list that gets, at each start, how many runs have a pod running."""
    counts = []
    world.node._on_start = lambda new: counts.append(len({each.run for each in world.node.executions if each.running}))
    return counts


def fail_once(world, key="a"):
    world.exit_codes = lambda pod: int(pod.key == key and not world.ran(key))


def yesterday(dag="d", **more):
    return {"id": "wait", "waitFor": {"task": {"dag": dag, "executionDelta": "1d", **more}}}


def seed(world, dag="d"):
    """The run before the first, for those that wait for one."""
    world.trigger(dag, f"{dag}-seed", logicalDate="2026-02-09")
    world.ask(f"{dag}-seed", "mark_success")


WAITS = {
    "dependsOnPast": [work("a", dependsOnPast=True), work("b", "a")],
    "after-other-work": [work("first"), work("a", "first", dependsOnPast=True), work("b", "a")],
    "beside-a-timer": [work("a", dependsOnPast=True), work("b", "a"), {"id": "t", "waitFor": {"delay": "20m"}}],
    "waitForDownstream": [work("b", waitForDownstream=True), work("a", "b")],
    "waitFor-the-run": [yesterday(), work("a", "wait"), work("b", "a")],
    "waitFor-a-task": [yesterday(id="a"), work("a", "wait"), work("b", "a")],
    "in-one-pool": [work("a", dependsOnPast=True, pool="p"), work("b", "a", pool="p")],
}


@pytest.mark.parametrize(
    ("made_by", "mend", "restart"),
    [("catchup", "clear", False), ("catchup", "reprocess", True), ("backfill", "clear", True)],
)
@pytest.mark.parametrize("tasks", WAITS)
def test_a_cleared_day_runs_before_the_day_that_waits_for_it(world, tasks, made_by, mend, restart):
    world.do(world.store.create(POOL, manifest("p", slots=1)))
    fail_once(world)
    counts = most_at_once(world)
    world.dag("d", *WAITS[tasks], **IDLE, catchup=True, maxActiveRuns=1)
    seed(world)
    world.wait(5)
    if made_by == "catchup":
        world.edit(DAG, "d", **CATCHUP)
    else:
        start(world, "b", 10, 13, maxActiveRuns=1)
    world.wait(1300)
    assert [world.status(day(n))["state"] for n in (10, 11)] == ["failed", "running"]
    if mend == "clear":
        world.ask(day(10), "clear")
    else:
        start(world, "mend", 10, 10, seconds=0.1, reprocess="failed")
    if restart:
        world.wait(0.5)
        world.restart()
    world.wait(7200)
    assert order(world) == [10, 10, 11, 12, 13]
    assert ({run["status"]["state"] for run in world.runs("d")}, set(counts)) == ({"success"}, {1})
    assert made_by == "catchup" or outcome(world.get(BACKFILL, "b")["status"]) == ("success", "4/4")


def test_a_run_that_has_given_up_its_place_says_so_and_writes_nothing(world):
    fail_once(world)
    world.dag(
        "d", {"id": "t", "waitFor": {"delay": "1h"}}, work("a", "t", dependsOnPast=True), **CATCHUP, maxActiveRuns=1
    )
    world.wait(7500)
    world.ask(day(10), "clear")
    world.wait(60)
    status = world.status(day(11))
    assert (status["state"], status["reason"], day(10) in status["message"]) == ("queued", "GaveUpPlace", True)
    assert (world.writes_during(3000), len(world.runs("d"))) == (0, 2)


def test_every_place_is_held_by_a_run_that_waits(world):
    fail_once(world)
    world.dag("d", work("a", dependsOnPast=True), **CATCHUP | {"endDate": "2026-02-19"}, maxActiveRuns=3)
    world.wait(60)
    world.ask(day(10), "clear")
    world.wait(300)
    assert order(world) == [10, *range(10, 20)]


def test_runs_that_wait_for_each_other_through_another_dag(world):
    fail_once(world)
    today = {"id": "wait", "waitFor": {"task": {"dag": "other"}}}
    world.dag("other", yesterday("d"), **CATCHUP, maxActiveRuns=1)
    world.dag("d", today, work("a", "wait"), **CATCHUP, maxActiveRuns=1)
    seed(world)
    world.wait(300)
    assert order(world) == [10]
    world.ask(day(10), "clear")
    world.wait(300)
    assert order(world) == [10, 10, 11, 12, 13]


def test_a_run_that_waits_for_something_else_keeps_its_place(world):
    world.dag(
        "d", work("a"), {"id": "w", "dependsOn": ["a"], "waitFor": {"task": {"dag": "x"}}}, **IDLE, maxActiveRuns=1
    )
    world.trigger("d", "later", logicalDate="2026-02-11")
    world.wait(30)
    world.trigger("d", "earlier", logicalDate="2026-02-10")
    world.wait(300)
    assert (world.status("later")["state"], world.status("earlier")["reason"]) == ("running", "MaxActiveRuns")


def test_a_trigger_ahead_of_the_catchup_leaves_it_room(world):
    world.dag("d", yesterday(), work("a", "wait"), **IDLE, catchup=True, maxActiveRuns=1)
    seed(world)
    world.trigger("d", "ahead", logicalDate="2026-02-13")
    world.wait(30)
    world.edit(DAG, "d", **CATCHUP)
    world.wait(300)
    assert order(world) == [10, 11, 12, 13]


def test_a_run_that_triggers_its_own_dag_and_waits(world):
    again = {"id": "again", "dependsOn": ["gate"], "triggerDag": {"dag": "d", "params": {"n": []}, "wait": True}}
    gate = {"id": "gate", "empty": {}, "expand": {"x": "{{ params.n }}"}}
    world.dag("d", gate, again, params={"n": {"default": [1]}}, maxActiveRuns=1)
    world.trigger("d", "run")
    world.wait(60)
    assert [run["status"]["state"] for run in world.runs("d")] == ["success"] * 2


@pytest.mark.parametrize("reprocess", [False, True])
def test_a_backwards_backfill_whose_runs_wait_for_the_day_before(world, reprocess):
    world.dag("d", yesterday(failedStates=["failed"]), work("a", "wait"), **IDLE)
    if reprocess:
        world.trigger("d", "bad", logicalDate="2026-02-09")
        world.ask("bad", "mark_failed")
        assert start(world, "first", 10, 15)["failed"] == 6
        world.ask("bad", "mark_success")
    else:
        seed(world)
    world.edit(DAG, "d", tasks=[yesterday(), work("a", "wait")])
    status = start(world, "b", 10, 15, seconds=300, backwards=True, maxActiveRuns=2, reprocess="failed")
    assert (outcome(status), order(world)) == (("success", "6/6"), list(range(10, 16)))


@pytest.mark.parametrize("how", ["clear", "reprocess", "clear-and-reprocess"])
def test_the_first_run_of_a_backfill_is_exempt_once(world, how):
    counts = most_at_once(world)
    world.dag("d", work("a", dependsOnPast=True), **IDLE)
    start(world, "one", 10, 10)
    start(world, "two", 11, 11)
    if how == "reprocess":
        start(world, "both", 10, 11, reprocess="completed")
    else:
        world.ask(day(10), "clear")
        world.ask(day(11), "clear") if how == "clear" else start(world, "again", 11, 11, reprocess="completed")
    world.wait(60)
    assert (order(world), set(counts)) == ([10, 11, 10, 11], {1})


def test_after_a_failed_day_only_a_backfill_or_a_person_exempts_the_next(world):
    fail_once(world)
    world.dag("d", work("a", dependsOnPast=True), **IDLE)
    start(world, "one", 10, 10)
    start(world, "two", 11, 11)
    assert start(world, "again", 11, 11, reprocess="completed")["state"] == "success"
    world.ask(day(11), "clear")
    world.wait(60)
    assert world.status(day(11))["reason"] == "WaitingForPast"
    world.ask(day(11), "clear", ignoreDependsOnPast=True)
    world.wait(60)
    assert order(world) == [10, 11, 11, 11]


def test_a_date_that_a_cancel_gives_back_to_the_schedule_still_comes_first(world):
    world.do(world.store.create(POOL, manifest("p", slots=0)))
    world.dag("d", work("a", dependsOnPast=True, pool="p"), **IDLE, catchup=True, maxActiveRuns=1)
    start(world, "b", 10, 11)
    world.edit(DAG, "d", **CATCHUP)
    world.wait(60)
    world.edit(BACKFILL, "b", cancelled=True)
    world.edit(POOL, "p", slots=1)
    world.wait(300)
    assert order(world) == [10, 11, 12, 13]


def test_a_person_s_exemption_lasts(world):
    fail_once(world)
    world.dag("d", work("a", dependsOnPast=True), **IDLE)
    start(world, "one", 10, 10)
    world.trigger("d", "run", logicalDate="2026-02-11", ignoreDependsOnPast=True)
    world.wait(30)
    world.ask("run", "clear")
    world.wait(30)
    assert order(world) == [10, 11, 11]


def test_a_task_that_waits_for_a_slot_waits_again_when_the_day_before_is_cleared(world):
    counts = most_at_once(world)
    world.do(world.store.create(POOL, manifest("p", slots=2)))
    world.dag("d", work("a", dependsOnPast=True, pool="p"), **IDLE)
    start(world, "one", 10, 10)
    world.edit(POOL, "p", slots=0)
    world.trigger("d", "run", logicalDate="2026-02-11")
    world.wait(30)
    world.ask(day(10), "clear")
    world.wait(30)
    world.edit(POOL, "p", slots=2)
    world.wait(30)
    assert (order(world), set(counts)) == ([10, 10, 11], {1})


def test_with_catchup_a_trigger_on_the_schedule_is_the_next_day_s_past(world):
    fail_once(world)
    world.dag("d", work("a", dependsOnPast=True), **IDLE, catchup=True)
    world.trigger("d", "run", logicalDate="2026-02-10")
    world.wait(30)
    world.edit(DAG, "d", **CATCHUP)
    world.wait(60)
    assert (order(world), world.status(day(11))["reason"]) == ([10], "WaitingForPast")

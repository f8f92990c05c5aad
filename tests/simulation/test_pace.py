"""In a burst, status writes go to starting tasks. Whatever waits still says why."""

from contextlib import contextmanager

from kubedag.model.kinds import DAG_RUN
from tests.simulation.calm import calm, work
from tests.simulation.people import NAMESPACE


def test_a_burst_of_runs_takes_two_status_writes_a_run():
    with calm(maxActiveTasks=50) as world:
        world.node.behaviour = lambda pod: (1.1, 0.1, 0)
        world.dag("d", work("a"), maxActiveRuns=100)
        for index in range(100):
            world.trigger("d", f"run{index}")
        world.wait(60)
        statuses = [run["status"] for run in world.runs("d")]
        assert {(each["state"], each["revision"]) for each in statuses} == {("success", 2)}


def test_a_run_that_waits_long_for_a_slot_says_so():
    with calm(maxActiveTasks=1) as world:
        world.node.behaviour = lambda pod: (0.1, 100, 0)
        world.dag("d", work("a"))
        for name in ("first", "second"):
            world.trigger("d", name)
            world.wait(1.5)
        assert world.get(DAG_RUN, "second")["status"]["reason"] == "OperatorFull"


@contextmanager
def full():
    """Another run has the only slot for the next minute and a half."""
    with calm(maxActiveTasks=1) as world:
        world.node.behaviour = lambda pod: (0.1, 100, 0)
        world.dag("other", work("z"))
        world.trigger("other", "other")
        world.wait(5)
        yield world


def trigger(world, name, day):
    world.trigger("d", name, logicalDate=f"2025-01-0{day}")
    world.wait(0.3)


def test_a_run_that_is_not_yet_written_keeps_its_date_and_its_place():
    with full() as world:
        world.dag("d", work("a"), maxActiveRuns=1)
        for name, day in (("first", 2), ("twin", 2), ("earlier", 1)):
            trigger(world, name, day)
        assert "status" not in world.get(DAG_RUN, "first")
        assert [world.status(name)["reason"] for name in ("twin", "earlier")] == [
            "DuplicateLogicalDate",
            "MaxActiveRuns",
        ]
        world.do(world.store.delete(DAG_RUN, NAMESPACE, "first"))
        world.wait(5)
        assert world.status("earlier")["reason"] == "OperatorFull"
        family = world._replicas[-1].controller.world.family_of(NAMESPACE, "d")
        assert (family.starting, family.claims) == (set(), {})


def test_depends_on_past_sees_a_run_that_has_only_just_begun_to_wait():
    with full() as world:
        world.dag("d", work("a", dependsOnPast=True))
        trigger(world, "first", 1)
        trigger(world, "second", 2)
        world.node.behaviour = lambda pod: (0.1, 1, 1)
        world.wait(200)
        assert (world.status("first")["state"], world.ran("a")) == ("failed", ["a"])

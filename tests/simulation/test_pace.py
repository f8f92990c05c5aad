"""In a burst, status writes go to starting tasks. Whatever waits still says why."""

from kubedag.model.kinds import DAG_RUN
from tests.simulation.calm import calm, work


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

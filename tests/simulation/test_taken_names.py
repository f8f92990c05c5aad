"""A run that takes a name which the operator is about to use does not pass for the operator's own."""

from kubedag.model import names
from kubedag.model.kinds import DAG_RUN
from tests.simulation.calm import work
from tests.simulation.test_assets import consumed, produce, producers


def test_it_does_not_stand_in_for_a_triggered_run(world):
    world.dag("trivial", {"id": "a", "empty": {}})
    world.dag("child", {"id": "sign", "waitFor": {"approval": {}}})
    trigger = {"id": "t", "triggerDag": {"dag": "child", "wait": True}, "dependsOn": ["first"]}
    world.dag("d", {"id": "first", "waitFor": {"delay": "30s"}}, trigger, work("pay", dependsOn=["t"]))
    world.trigger("d", "r")
    world.trigger("trivial", f"child-{names.digest(world.get(DAG_RUN, 'r')['metadata']['uid'], 't', 1)}")
    world.wait(60)
    world.restart()
    world.wait(60)
    (child,) = world.runs("child")
    assert (world.task("r", "t")["awaits"]["run"], world.ran()) == (child["metadata"]["name"], [])


def test_it_does_not_keep_events_from_their_run(world):
    producers(world, assets={"all": ["a"]})
    world.trigger("b", f"consumer-{names.digest()}")
    produce(world, "a")
    assert consumed(world) == [["a1"]]

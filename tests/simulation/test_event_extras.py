"""What a task puts in `outlet_events` reaches the asset's events."""

import json

from kubedag.model import names
from kubedag.model.kinds import ASSET
from kubedag.runtime.assets import EXTRAS_KEY
from tests.simulation.calm import work


def test_each_instance_has_its_own_extra(world):
    pushed = {"make[0]": {"a": '{"rows": 0}'}, "make[1]": {"a": '{"rows": 1}'}, "make[2]": {"a": "[]"}, "make[3]": 7}
    world.node._value_for = lambda key: {EXTRAS_KEY: pushed[key]}
    world.dag("producer", work("make", outlets=["a"], expand={"n": [0, 1, 2, 3]}, multipleOutputs=True))
    world.trigger("producer", "run")
    world.wait(10)
    events = world.get(ASSET, names.asset_name("a"))["status"]["events"]
    assert sorted(json.loads(each.get("extra", "{}")).get("rows", 9) for each in events) == [0, 1, 9, 9]

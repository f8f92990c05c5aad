"""Clears and marks over a range in which a date has had several runs."""

import json

from tests.support.archives import retire
from tests.support.manifests import name_of

WEEK = ("--from", "2026-01-01", "--to", "2026-01-07")


def test_a_range_takes_the_latest_run_of_each_date(ns):
    ns.dag([{"id": "a", "empty": {}}])

    def run(day):
        return ns.finish(ns.trigger(logicalDate=f"2026-01-0{day}"))

    # The 2nd has an archived run and a live one. The 3rd has two archived ones.
    last, first, old_second, old_third = run(4), run(1), run(2), run(3)
    for each in (old_second, old_third):
        retire(ns, each)
    second, third = run(2), run(3)
    retire(ns, third)
    latest = [name_of(each) for each in (first, second, third, last)]

    for verb, state in ((("mark", "dag", "failed"), "failed"), (("clear", "dag"), "success")):
        done = ns.kubedag(*verb, *WEEK, "--wait", "-o", "json")
        assert [(each["run"], each["state"]) for each in json.loads(done.stdout)["runs"]] == [
            (name, state) for name in latest
        ]
        assert f"{name_of(old_second)} is left alone: the later run {name_of(second)} has its date." in done.stderr
    assert sorted(map(name_of, ns.list("DagRun"))) == sorted(latest)

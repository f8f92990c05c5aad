"""Records tests/recordings/runs.jsonl again, from standard input to standard output. It runs in Airflow's interpreter.

It walks every order of events: a pass of the scheduler, the end of a try, and the start of a try that a branch or a
short circuit could still skip. The walk is depth first, and goes back with SQLite's savepoints. `expect` is every way
in which the run can end, and `by_order` says which of those each of three fixed orders gives.
"""

import json
import sys
from typing import NamedTuple

from tests.interop.scheduler import scripted
from tests.interop.scheduler.cases import CHOOSERS
from tests.interop.scheduler.runs import Dag, Run, open_database, split_key

PASS = ("pass", None)
# Which of the running tries end at each turn.
ORDERS = {"together": slice(None), "lowest_first": slice(1), "highest_first": slice(-1, None)}


class Position(NamedTuple):
    instances: tuple
    """The key, state and try number of each."""
    state: str
    deadlocked: bool

    def summary(self):
        tasks, tries = {}, {}
        for key, state, try_number in self.instances:
            task_id, index = split_key(key)
            state = None if state == "none" else state
            tasks[task_id] = state if index < 0 else [*tasks.get(task_id, ()), state]
            if try_number > 1 and state in ("success", "failed"):
                tries[key] = try_number
        return {"tasks": tasks, "run": self.state, "tries": tries} | ({"deadlock": True} if self.deadlocked else {})


class Walk:
    def __init__(self, case, session):
        dag = Dag({"tasks": scripted.tasks_of(case), "groups": []}, session)
        choosers = [dag.authored.get_task(name) for name, task in dag.tasks.items() if task.get("role") in CHOOSERS]
        self._case, self._run = case, Run(dag, 0)
        self._skippable = {name for each in choosers for name in each.get_flat_relative_ids(upstream=False)}
        self.edges = {}
        """For each position, where each event leads."""

    def visit(self, *, deadlocked=False):
        run = self._run
        instances = tuple((key, state, run.try_number(key)) for key, state in run.states().items())
        here = Position(instances, run.state, deadlocked)
        if here not in self.edges:
            self.edges[here] = {}
            events = [PASS, *((state, key) for key, state, _ in instances if state in ("scheduled", "running"))]
            for event in events if here.state == "running" else ():
                run.sql("savepoint event")
                self.edges[here][event] = self.visit(deadlocked=self._take(*event))
                run.sql("rollback to event")
                run.sql("release event")
        return here

    def _take(self, state, key):
        """Says whether that deadlocked the run."""
        run = self._run
        if state == "scheduled":
            run.start(key)
        elif state == "running":
            run.end(key, *scripted.ending(self._case, *split_key(key), run.try_number(key)))
        elif run.schedule():
            return True
        else:
            for ready in run.keys("scheduled"):
                if split_key(ready)[0] not in self._skippable:
                    run.start(ready)
        return False

    def follow(self, position, order):
        """Passes until nothing changes, starts all that is scheduled, ends the order's tries, and repeats."""
        while edges := self.edges[position]:
            starts = [event for event in edges if event[0] == "scheduled"]
            ends = [event for event in edges if event[0] == "running"]
            events = [PASS] if edges[PASS] != position else starts or ends[order]
            assert events, f"{self._case['id']} is stuck"
            for event in events:
                position = self.edges[position][event]
        return position.summary()


def record(case, session):
    walk = Walk(case, session)
    start = walk.visit()
    session.rollback()
    endings = {json.dumps(each.summary()) for each in walk.edges if each.state != "running"}
    expect = list(map(json.loads, sorted(endings)))
    by_order = {name: expect.index(walk.follow(start, order)) for name, order in ORDERS.items()}
    return case | {"expect": expect, "order_dependent": len(expect) > 1, "by_order": by_order}


if __name__ == "__main__":
    database = open_database()
    for line in sys.stdin:
        print(json.dumps(record(json.loads(line), database)), flush=True)

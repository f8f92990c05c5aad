"""Prints what Airflow does with random cases, one line of JSON each. It runs in Airflow's interpreter.

    python -m tests.interop.scheduler.record [--as-released] FIRST_SEED COUNT

A line is a case with its `steps`. In a step some tries of one run end, or a request reaches it; then the scheduler
does all that it can, and `after` is the state of each run.
"""

import argparse
import gc
import json
import random
import sys
from itertools import count, islice

from tests.interop.scheduler.cases import random_case, random_ending, random_request
from tests.interop.scheduler.runs import Dag, Run, honour_choices_in_mapped_groups, open_database, split_key


def settle(runs, first=0):
    """What happens in a run bears only on itself and later ones."""
    deadlocked = [at >= first and run.settle() for at, run in enumerate(runs)]
    return [
        {"state": run.state, "tasks": run.states()} | ({"deadlock": True} if deadlock else {})
        for run, deadlock in zip(runs, deadlocked, strict=True)
    ]


def end_some(pick, dag, run):
    running, ends = run.keys("running"), []
    for key in pick.sample(running, pick.randint(1, len(running))):
        task_id, index = split_key(key)
        children = sorted(dag.authored.get_task(task_id).downstream_task_ids)
        ends.append([key, *random_ending(pick, dag.tasks[task_id], children, index >= 0)])
        run.end(*ends[-1])
    return ends


def play(pick, dag, runs):
    steps = [{"after": settle(runs)}]
    requests = pick.choices([0, 1, 2], [45, 40, 15])[0]
    while (busy := [at for at, run in enumerate(runs) if run.keys("running")]) or requests:
        if any(each.get("deadlock") for each in steps[-1]["after"]):
            break
        if requests and (not busy or pick.random() < 0.15):
            requests -= 1
            at = pick.randrange(len(runs))
            step = {"request": random_request(pick, list(runs[at].states()))}
            runs[at].ask(step["request"])
        else:
            at = pick.choice(busy)
            step = {"ends": end_some(pick, dag, runs[at])}
        steps.append({"run": at, **step, "after": settle(runs, at)})
    return steps


def records(session, first_seed):
    for seed in count(first_seed):
        pick = random.Random(seed)
        case = random_case(pick)
        try:
            dag = Dag(case, session)
        except ValueError as refusal:
            print(f"Airflow refuses the DAG of seed {seed}: {refusal}", file=sys.stderr)
            continue
        yield {"seed": seed, **case, "steps": play(pick, dag, [Run(dag, at) for at in range(case["runs"])])}
        session.rollback()


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--as-released", action="store_true", help="let Airflow ignore choices in mapped groups")
    parser.add_argument("first_seed", type=int)
    parser.add_argument("count", type=int)
    given = parser.parse_args()
    session = open_database()
    if not given.as_released:
        honour_choices_in_mapped_groups()
    gc.freeze()  # or each full collection walks all of Airflow
    for record in islice(records(session, given.first_seed), given.count):
        print(json.dumps(record), flush=True)


if __name__ == "__main__":
    main()

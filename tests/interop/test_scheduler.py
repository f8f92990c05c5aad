"""Random DAGs, with clears and marks, through Airflow's scheduler code and through the engine."""

import json
import os
from collections import Counter

import pytest

from tests.engine.test_recorded_runs import CASES
from tests.interop.scheduler import replay, stated
from tests.support import airflow
from tests.support.commands import ROOT, run

COUNT = int(os.environ.get("SCHEDULER_CASES", "400"))
LIMIT = 300 + COUNT  # seconds


def from_airflow(home, module, *arguments, **options):
    env = airflow.env(home) | {"AIRFLOW__LOGGING__LOGGING_LEVEL": "CRITICAL", "PYTHONHASHSEED": "0"}
    command = [airflow.python(3), "-m", f"tests.interop.scheduler.{module}", *arguments]
    return list(map(json.loads, run(*command, env=env, cwd=ROOT, timeout=LIMIT, **options).stdout.splitlines()))


@pytest.mark.timeout(2 * LIMIT)
def test_the_engine_differs_only_where_the_manual_says_so(tmp_path):
    records, counts = from_airflow(tmp_path, "record", 0, COUNT), Counter()
    found = [each for record in records if (each := stated.unstated(record, counts))]
    print(f"of {len(records)} cases:", *(f"{count:6} {name}" for name, count in counts.most_common()), sep="\n")
    assert not found, f"{len(found)} cases differ. The shortest:\n{min(found, key=lambda each: len(str(each)))}"
    assert len(records) == COUNT
    assert counts[stated.ALIKE] > 0.85 * COUNT


def test_airflow_as_released_ignores_a_choice_in_a_mapped_group(tmp_path):
    """The recorder corrects this. Once the test fails, Airflow has done so itself, and the correction can go."""
    (record,) = from_airflow(tmp_path, "record", "--as-released", 387, 1)
    found = next(replay.divergences(record))
    assert (found.step["ends"], found.tasks) == (
        [["t0g.t0[0]", "success", False]],
        {("t0g.t1", 0): ("skipped", "running")},
    )


def test_the_recorded_runs_are_what_airflow_gives(tmp_path):
    chosen = ("branch_direct_join_a_", "short_circuit_mapped_", "setup_", "map_chain_success_", "one_level_per_pass")
    cases = [each for each in CASES if each["id"].startswith(chosen)]
    asked = "".join(json.dumps({"id": each["id"], "tasks": each["tasks"]}) + "\n" for each in cases)
    assert cases
    assert from_airflow(tmp_path, "orders", input=asked) == cases

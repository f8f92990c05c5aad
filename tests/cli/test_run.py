import json
import os
import signal
import subprocess
from datetime import datetime
from itertools import pairwise

import pytest

from tests.cli.offline import dag, document, kubedag
from tests.support.commands import KUBEDAG
from tests.support.manifests import states, tasks
from tests.support.waiting import wait_for

EXTRACT = {"id": "extract", "bash": "echo {{ params.word }} {{ ds }}"}
LOAD = {"id": "load", "image": "unused", "container": {"command": ["echo", "got {{ output('extract') }}"]}}
OTHER = {"id": "other", "bash": "true"}
WORD = {"word": {"default": "one"}}


def test_json_is_alone_on_standard_output(tmp_path):
    arguments = ("-o", "json", "-p", "word=two", "--logical-date", "2026-03-01", "--logs", tmp_path)
    result = kubedag("run", "-", *arguments, text=dag(EXTRACT, LOAD, params=WORD))
    assert tasks(json.loads(result.stdout))["extract"]["xcom"] == {"return_value": '"two 2026-03-01"'}
    assert "on this machine, without its image: load" in result.stderr
    assert str(tmp_path) in result.stderr
    assert "got two 2026-03-01\n" in [each.read_text() for each in tmp_path.rglob("*.log")]


def test_a_date_on_the_schedule_gets_its_period_and_does_not_wait(tmp_path):
    text = dag({"id": "a", "empty": {}}, schedule="@daily")
    result = kubedag("run", "-", "-o", "json", "--logical-date", "2999-03-01", "--logs", tmp_path, text=text)
    assert json.loads(result.stdout)["status"]["dataIntervalEnd"] == "2999-03-02T00:00:00Z"
    assert "Its period ends at 2999-03-02T00:00:00Z" in result.stderr


def test_one_task_runs_with_those_that_it_reads(tmp_path):
    text = dag(EXTRACT, LOAD, OTHER, params=WORD)
    run = json.loads(kubedag("run", "-", "--task", "load", "-o", "json", "--logs", tmp_path, text=text).stdout)
    assert states(run) == {"extract": "success", "load": "success", "other": "removed"}


def test_parallelism_1_runs_one_task_after_another(tmp_path):
    text = dag({"id": "a", "bash": "true", "expand": {"x": [1, 2, 3]}})
    run = json.loads(kubedag("run", "-", "--parallelism", 1, "-o", "json", "--logs", tmp_path, text=text).stdout)
    spans = sorted([*map(datetime.fromisoformat, (each["queuedAt"], each["endedAt"]))] for each in tasks(run).values())
    assert [before[1] <= after[0] for before, after in pairwise(spans)] == [True, True]


def test_what_differs_from_a_pod_neither_misleads_nor_hangs_it(tmp_path):
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "kubedag-connections"}, "data": {"c": "AA=="}}
    text = document(secret) + dag(
        {"id": "writes", "bash": "echo 7 > /airflow/xcom/return.json"},
        {"id": "removes", "image": "unused", "container": {"command": ["rm", "/airflow/xcom/return.json"]}},
        {"id": "nul", "bash": "true", "connections": ["c"]},
    )
    found = tasks(json.loads(kubedag("run", "-", "-o", "json", "--logs", tmp_path / "a b", text=text, code=1).stdout))
    assert found["writes"]["xcom"] == {"return_value": "7"}
    assert (found["removes"]["state"], found["nul"]["reason"]) == ("success", "StartError")


def test_a_failure_shows_its_log_as_text_and_where_connections_come_from(tmp_path):
    needy = {"id": "b", "bash": "true", "connections": ["absent"]}
    text = dag({"id": "a", "bash": r"printf '[bold]x\033[2J\n'; exit 3"}, needy)
    result = kubedag("run", "-", "--logs", tmp_path, text=text, code=1)
    assert r"  [bold]x\x1b[2J" in result.stderr.splitlines()
    assert "\x1b" not in result.stdout + result.stderr
    assert "Export AIRFLOW_CONN_ID" in result.stderr


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_stops_the_tasks(number, tmp_path):
    pid = tmp_path / "pid"
    (tmp_path / "dag.yaml").write_text(dag({"id": "a", "bash": f"echo $$ > {pid}; exec sleep 300"}))
    with subprocess.Popen(
        [KUBEDAG, "run", tmp_path / "dag.yaml", "--logs", tmp_path], stderr=subprocess.PIPE
    ) as process:
        task = int(wait_for(lambda: pid.exists() and pid.read_text(), "the task to start"))
        process.send_signal(number)
        assert b"Interrupted" in process.communicate()[1]
    assert process.returncode == 128 + number

    def is_gone():
        try:
            os.kill(task, 0)
        except ProcessLookupError:
            return True
        return False

    assert wait_for(is_gone, "the task to be gone", timeout=30)

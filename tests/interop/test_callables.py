"""Ordinary functions end alike under Airflow 3, with its scheduler and LocalExecutor, and as our tasks."""

import json
import os
import re
import secrets
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import pytest

from tests.bench.programs import free_port, listens, serving
from tests.support import airflow
from tests.support.commands import KUBEDAG, run
from tests.support.manifests import tasks
from tests.support.waiting import wait_for

FILE, DATE = Path(__file__).with_name("callables.py"), "2024-03-01T00:00:00+00:00"
pytestmark = pytest.mark.timeout(1800)


def said(text: str) -> list[str]:
    """Sorted, since Airflow reads the two streams and the logger apart."""
    return sorted(re.findall(r"(?m)said: .*$", text))


def query(home: Path, text: str) -> list[tuple]:
    with closing(sqlite3.connect(home / "airflow.db", timeout=60)) as database:
        return database.execute(text).fetchall()


def by_python(name: str):
    code = f"import callables, json; print(json.dumps(callables.{name}()))"
    output = run(sys.executable, "-c", code, cwd=FILE.parent).stdout
    value = re.sub(r"(?m)^said: .*\n", "", output)
    return "success", json.loads(value or "null"), said(output)


@pytest.fixture(scope="module")
def theirs(tmp_path_factory):
    home, port = tmp_path_factory.mktemp("airflow"), free_port("127.0.0.1")
    (home / "dags").mkdir()
    (home / "dags" / FILE.name).write_text(re.sub(r"(?m)^from kubedag", "from airflow", FILE.read_text()))
    program = airflow.virtualenv(3) / "bin" / "airflow"
    env = airflow.env(home) | {
        "PATH": f"{program.parent}:{os.environ['PATH']}",
        "AIRFLOW__API_AUTH__JWT_SECRET": secrets.token_hex(32),
        "AIRFLOW__CORE__DAGS_ARE_PAUSED_AT_CREATION": "False",
        "AIRFLOW__CORE__EXECUTION_API_SERVER_URL": f"http://127.0.0.1:{port}/execution/",
        "AIRFLOW__CORE__PARALLELISM": "3",
    }
    for command in (["db", "migrate"], ["dags", "reserialize"], ["dags", "trigger", "callables", "-l", DATE]):
        run(program, *command, env=env)
    with serving("callables-api", program, "api-server", "--apps", "execution", "-H", "127.0.0.1", "-p", port, env=env):
        wait_for(lambda: listens("127.0.0.1", port), "Airflow's API server", timeout=300)
        with serving("callables-scheduler", program, "scheduler", "--skip-serve-logs", env=env):
            ended = "select 1 from dag_run where state in ('success', 'failed')"
            wait_for(lambda: query(home, ended), "Airflow's run", timeout=600)
    values, found = dict(query(home, "select task_id, value from xcom where key = 'return_value'")), {}
    for task, state in query(home, "select task_id, state from task_instance"):
        (log,) = home.glob(f"logs/*/*/task_id={task}/*.log")
        events = (json.loads(line)["event"] for line in log.read_text().splitlines())
        lines = said("\n".join(each for each in events if not each.startswith("Done. Returned value")))
        found[task] = state, json.loads(str(values.get(task, "null"))), lines
    return found | {name: by_python(name) for name in re.findall(r"@plain_case\ndef (\w+)", FILE.read_text())}


def results(finished, log_of):
    return {
        name: (task["state"], json.loads(task.get("xcom", {}).get("return_value", "null")), said(log_of(name, task)))
        for name, task in tasks(finished).items()
    }


def test_functions_end_here_as_under_airflow(theirs, tmp_path):
    result = run(KUBEDAG, "run", FILE, "--logical-date", DATE, "-o", "json", "--logs", tmp_path, check=False)
    ours = results(json.loads(result.stdout), lambda name, _: next(tmp_path.rglob(f"{name}.1.log")).read_text())
    assert ours == theirs


def test_functions_end_in_pods_as_under_airflow(theirs, ns):
    ns.apply(run(KUBEDAG, "compile", FILE).stdout)
    finished = ns.finish(ns.trigger("callables", logicalDate=DATE), timeout=900)
    assert results(finished, lambda _, task: ns.logs(task["pod"])) == theirs

"""A task's log and XCom are whole on a runtime that drops what it has not read when the container exits."""

from tests.support.manifests import returned, states, tasks

ROWS = "seq -f 'row %g of the orders' 9000"
FILES = {
    "job.py": "def fail():\n    print(*range(30000), sep='\\n')\n    raise ValueError('ERROR')\n"
    "def wide():\n    print(*range(30000), sep='\\n')\n    return 'x' * 200000\n"
}


def test_a_loud_task_keeps_the_end_of_its_log(ns):
    run = ns.run(
        [
            {"id": "script", "bash": f"{ROWS}; echo ERROR; exit 1", "expand": {"n": [*range(4)]}},
            {"id": "function", "python": {"callable": "job:fail"}, "expand": {"n": [*range(2)]}},
        ],
        files=FILES,
    )
    assert [ns.logs(each["pod"]).split()[-1] for each in tasks(run).values() if "pod" in each] == ["ERROR"] * 6


def test_an_xcom_follows_a_loud_log(ns):
    run = ns.run(
        [
            {"id": "script", "bash": f"{ROWS}; head -c 200000 /dev/zero | tr '\\0' x"},
            {"id": "function", "python": {"callable": "job:wide"}},
            {"id": "sizes", "bash": "echo {{ output('script') | length }} {{ output('function') | length }}"},
        ],
        files=FILES,
    )
    assert returned(run, "sizes") == "200000 200000"


def test_a_line_larger_than_the_memory_limit_fails_no_task(ns):
    task = {
        "bash": "head -c 50000000 /dev/zero | tr '\\0' x",
        "executorConfig": {"resources": {"limits": {"memory": "32Mi"}}},
    }
    run = ns.run([{"id": "pushing", **task}, {"id": "silent", "doXcomPush": False, **task}])
    assert states(run) == {"pushing": "success", "silent": "success"}


def test_a_daemon_holding_a_tee_open_is_stopped(ns):
    script = "exec > >(tee /tmp/copy) 2>&1; (trap 'echo bye; exit' TERM; sleep 600 & wait) >/dev/null & echo result"
    assert returned(ns.run([{"id": "a", "bash": script}]), "a") == "result"

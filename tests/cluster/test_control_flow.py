"""Branches and mapping with real pods. tests/engine has the rules in full."""

from tests.support.manifests import returned, states, tasks


def test_a_branch_follows_the_child_that_it_names(ns):
    run = ns.run(
        [
            {"id": "choose", "bash": "echo left", "role": "branch"},
            {"id": "left", "empty": {}, "dependsOn": ["choose"]},
            {"id": "right", "bash": "true", "dependsOn": ["choose"]},
            {"id": "join", "empty": {}, "dependsOn": ["left", "right"], "triggerRule": "none_failed_min_one_success"},
            {"id": "lost", "bash": "echo nowhere", "role": "branch"},
            {"id": "child", "empty": {}, "dependsOn": ["lost"]},
        ]
    )
    assert states(run) == {
        "choose": "success",
        "left": "success",
        "right": "skipped",
        "join": "success",
        "lost": "failed",
        "child": "upstream_failed",
    }
    assert "nowhere" in tasks(run)["lost"]["message"]


def test_a_map_over_an_output_fans_in(ns):
    run = ns.run(
        [
            {"id": "list", "bash": 'echo "[3, 4]" >"$KUBEDAG_XCOM_PATH"'},
            {"id": "square", "python": {"callable": "sums:square"}, "expand": {"n": "{{ output('list') }}"}},
            {"id": "total", "bash": "echo {{ output('square') | sum }}"},
        ],
        files={"sums.py": "def square(n):\n    return n * n\n"},
    )
    assert [returned(run, key) for key in ("square[0]", "square[1]", "total")] == [9, 16, "25"]


def test_each_repeat_of_a_mapped_group_moves_on_by_itself(ns, recorder):
    recorder.release("fast")
    ns.dag(
        [
            recorder.bash("g.first", label="{{ item.pace }}", hold=True),
            {"id": "g.second", "bash": "echo {{ output('g.first') }}"},
        ],
        groups=[{"id": "g", "expand": {"pace": ["slow", "fast"]}}],
    )
    name = ns.trigger()
    ns.wait_for_task(name, "g.second[1]", state="success")
    recorder.release("slow")
    run = ns.finish(name)
    assert [returned(run, f"g.second[{n}]") for n in (0, 1)] == [
        recorder.started(each).pod for each in ("slow", "fast")
    ]


def test_chained_maps_over_an_empty_list_are_skipped(ns):
    """Nothing to do is a success, every time."""
    run = ns.run(
        [
            {"id": "list", "bash": 'echo "[]" >"$KUBEDAG_XCOM_PATH"'},
            {"id": "first", "bash": "true", "expand": {"n": "{{ output('list') }}"}},
            {"id": "second", "bash": "true", "expand": {"n": "{{ output('first') }}"}},
        ]
    )
    assert states(run) == {"list": "success", "first": "skipped", "second": "skipped"}
    assert run["status"]["state"] == "success"


def test_mapping_hides_no_failure_and_skips_no_unrelated_index(ns):
    run = ns.run(
        [
            {"id": "list", "bash": 'echo "[true, false]" >"$KUBEDAG_XCOM_PATH"'},
            {"id": "g.check", "bash": "echo {{ item.go }}", "role": "short_circuit"},
            {"id": "g.work", "empty": {}, "dependsOn": ["g.check"]},
            {"id": "join", "empty": {}, "dependsOn": ["g"], "triggerRule": "none_failed"},
            {"id": "mail", "empty": {}, "dependsOn": ["join"], "expand": {"to": ["a", "b"]}},
            {"id": "bad", "bash": "exit 1"},
            {"id": "nothing", "bash": "true", "dependsOn": ["bad"], "expand": {"x": []}},
        ],
        groups=[{"id": "g", "expand": {"go": "{{ output('list') }}"}}],
    )
    found = [states(run)[key] for key in ("g.work[0]", "g.work[1]", "mail[0]", "mail[1]", "nothing")]
    assert found == ["success", "skipped", "success", "success", "upstream_failed"]
    assert run["status"]["state"] == "failed"

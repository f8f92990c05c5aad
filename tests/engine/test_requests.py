import pytest

from kubedag.engine.board import Board
from kubedag.engine.requests import fit
from kubedag.model.problems import Invalid
from tests.engine.table import T0, Table, plan_of, task

CHAIN = [task("a"), task("b", "a"), task("c", "b"), task("side", "a")]


@pytest.mark.parametrize(
    ("tasks", "options", "expected"),
    [
        (["b"], {}, ["b"]),
        (["b"], {"downstream": True}, ["b", "c"]),
        (["b"], {"upstream": True}, ["a", "b"]),
        ([], {"onlyFailed": True}, ["b", "c"]),
        (["s*", "?"], {}, ["a", "b", "c", "side"]),
    ],
)
def test_what_a_clear_takes_in(tasks, options, expected):
    assert Table(CHAIN).finish(b="failed").ask("clear", *tasks, **options) == expected


def test_a_request_that_names_nothing_is_refused_with_the_fix():
    with pytest.raises(Invalid, match=r'no task matches "sid"\. Did you mean "side"'):
        Table(CHAIN).ask("clear", "sid")


def test_a_clear_keeps_the_try_number_and_grants_the_retries_afresh():
    table = Table([task("a", retries=1, retryDelay=0)]).finish(a="failed")
    table.ask("clear")
    assert (table.finish(a="failed")["a"].try_number, table.status.state) == (4, "failed")


def test_a_running_task_is_stopped_before_it_runs_again():
    table = Table(CHAIN)
    table.decide()
    table.ask("clear", "a")
    assert (table["a"].stopping, table.decide()) == (True, [])
    table.end("a", returns="stale")
    assert (table.decide(), table["a"].xcom, table["a"].try_number) == (["a"], None, 2)


def test_no_value_from_before_a_clear_shows_once_the_task_has_failed():
    table = Table(CHAIN).finish(a=("success", 1), b=("success", 2))
    table.ask("clear", "a", downstream=True)
    table.finish(a="failed")
    assert (table["a"].xcom, table["b"].xcom) == (None, None)


def test_a_cleared_child_is_skipped_again_by_the_stored_choice():
    table = Table([task("pick", role="branch"), task("x", "pick"), task("y", "pick")]).finish(pick=("success", "x"))
    table.ask("clear", "y")
    assert (table.decide(), table.states["y"]) == ([], "skipped")


def test_clearing_work_takes_in_its_setups_and_teardowns():
    tasks = [
        task("up", role="setup"),
        task("work", "up"),
        task("down", "up", "work", role="teardown"),
        task("after", "work"),
    ]
    table = Table(tasks).finish()
    assert (table.ask("clear", "work"), table.finish().ask("clear", "after")) == (["up", "work", "down"], ["after"])


@pytest.mark.parametrize("lengths", [(3, 1, 2), (2, 0, 3), (0, 2, 0)])
def test_a_map_follows_its_list_across_clears(lengths):
    table, pods = Table([task("list"), task("m", expand={"x": "list"})]), []
    for length in lengths:
        table.ask("clear")
        table.finish(list=("success", [f"{length}/{index}" for index in range(length)]))
        table.reload()
        kept = {key: entry for key, entry in table.board.entries.items() if key != "list" and entry.state != "removed"}
        items = {f"m[{index}]": {"x": f'"{length}/{index}"'} for index in range(length)}
        assert {key: entry.item for key, entry in kept.items()} == (items or {"m": None})
        pods += [entry.pod for entry in kept.values() if entry.pod]
    assert len(pods) == len(set(pods)) == sum(lengths)


def test_in_a_mapped_group_downstream_means_the_same_repeat():
    tasks = [task("g.a"), task("g.b", "g.a"), task("end", "g")]
    table = Table(tasks, groups=[{"id": "g", "expand": {"x": [1, 2]}}]).finish()
    assert table.ask("clear", "g.a[1]", downstream=True) == ["g.a[1]", "g.b[1]", "end"]


def test_marking_a_success_lets_the_failed_tasks_below_it_run():
    table = Table(CHAIN).finish(b="failed")
    table.ask("mark_success", "b")
    assert (table.decide(), table.finish().status.state, table["b"].try_number) == (["c"], "success", 1)


def test_failing_a_whole_run_stops_its_pods_and_leaves_its_teardown_to_run():
    table = Table([task("done"), task("busy"), task("next", "busy"), task("down", "next", "busy", role="teardown")])
    table.decide()
    table.end("done")
    table.ask("mark_failed")
    assert table.states == {"done": "success", "busy": "failed", "next": "skipped", "down": "none"}
    assert table.decide() == []
    table.end("busy")
    assert (table.decide(), table.states["busy"]) == (["down"], "failed")


def test_failing_a_whole_run_fails_the_tasks_that_are_between_pods():
    table = Table([task("sensor", sensor={}), task("sleeper")])
    table.decide()
    table.end("sensor", "up_for_reschedule")
    table.end("sleeper", "deferred")
    table.ask("mark_failed")
    assert table.states == {"sensor": "failed", "sleeper": "failed"}


def test_a_running_map_that_the_latest_dag_no_longer_maps_still_runs():
    table = Table([task("m", expand={"x": [1]}), task("after", "m")])
    table.decide()
    table.board = Board(plan_of([task("m"), task("after", "m")]), table.board.entries)
    fit(table.board, None, T0)
    assert table.finish().states == {"m[0]": "removed", "m": "success", "after": "success"}

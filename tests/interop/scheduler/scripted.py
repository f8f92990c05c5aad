"""Reads the cases of tests/recordings/runs.jsonl, in which the end of each try is written down beforehand.

A task has `outcomes`, one for each try, or if it is mapped `outcomes_by_index`. It `returns` a list of that many
items, or as a branch what it will `follow`, or as a short circuit its `condition`.
"""

OPTIONS = {
    "ignore_downstream_trigger_rules": "ignoreDownstreamTriggerRules",
    "on_failure_fail_dagrun": "onFailureFailDagrun",
}


def tasks_of(case):
    """In the form of cases.py."""
    return list(map(_task, case["tasks"]))


def _task(given):
    task = {
        "id": given["id"],
        "dependsOn": given["upstream"],
        "triggerRule": given["trigger_rule"],
        "retries": given["retries"],
    }
    if given["kind"] != "plain":
        task["role"] = given["kind"]
    if "map" in given:
        task["expand"] = {"x": given["map"].get("over") or list(range(given["map"]["literal"]))}
    return task | {ours: given[theirs] for theirs, ours in OPTIONS.items() if theirs in given}


def ending(case, task_id, index, try_number):
    """How a try ends: its state, and what it returns."""
    task = next(each for each in case["tasks"] if each["id"] == task_id)
    state = (task["outcomes"] if index < 0 else task["outcomes_by_index"][index])[try_number - 1]
    value = list(range(task["returns"])) if "returns" in task else task.get("follow", task.get("condition", 1))
    return state, value if state == "success" else None

"""A case as a real Airflow DAG. It runs in Airflow's interpreter."""

from datetime import UTC, datetime, timedelta

from airflow.providers.standard.operators.python import BranchPythonOperator, PythonOperator, ShortCircuitOperator
from airflow.sdk import DAG, task_group

from tests.interop.scheduler.cases import group_of

DAG_ID = "case"
START = datetime(2024, 1, 1, tzinfo=UTC)
OPERATORS = {"branch": BranchPythonOperator, "short_circuit": ShortCircuitOperator}
ARGUMENTS = {
    "retries": "retries",
    "triggerRule": "trigger_rule",
    "dependsOnPast": "depends_on_past",
    "waitForDownstream": "wait_for_downstream",
    "ignoreDownstreamTriggerRules": "ignore_downstream_trigger_rules",
}


def build(case):
    """Raises ValueError if Airflow refuses the DAG."""
    groups = {each["id"]: each for each in case["groups"]}
    with DAG(DAG_ID, schedule=None, start_date=START) as dag:
        for task in case["tasks"]:
            if not (group := group_of(task["id"])):
                _add_task(dag, task)
            elif group not in dag.task_group.children:
                _add_group(dag, groups[group], [each for each in case["tasks"] if group_of(each["id"]) == group])
        for task in case["tasks"]:
            _add_edges(dag, task["id"], task["dependsOn"])
    dag.validate()
    return dag


def _returned(ti):
    return ti.returns


def _add_task(dag, task):
    operator = OPERATORS.get(task.get("role"), PythonOperator)
    arguments = {theirs: task[ours] for ours, theirs in ARGUMENTS.items() if ours in task}
    arguments |= {"task_id": task["id"].rpartition(".")[2], "python_callable": _returned, "retry_delay": timedelta()}
    if "expand" in task or "expandKwargs" in task:
        added = _expand(dag, operator.partial(**arguments), task)
    else:
        added = operator(**arguments)
    if task.get("role") == "setup":
        added.as_setup()
    if task.get("role") == "teardown":
        added.as_teardown(on_failure_fail_dagrun=task["onFailureFailDagrun"])


def _add_group(dag, group, members):
    @task_group(group_id=group["id"])
    def body(op_args=None, op_kwargs=None):
        for task in members:
            _add_task(dag, task)
            _add_edges(dag, task["id"], [each for each in task["dependsOn"] if group_of(each) == group["id"]])

    _expand(dag, body, group)


def _add_edges(dag, task_id, parents):
    task = dag.get_task(task_id)
    task.set_upstream([dag.get_task(each) for each in parents if each not in task.upstream_task_ids])


def _expand(dag, partial, owner):
    """Only the lengths of the lists matter to the scheduler."""

    def items(given):
        return dag.get_task(given).output if isinstance(given, str) else [{"op_args": []} for _ in given]

    if "expandKwargs" in owner:
        return partial.expand_kwargs(items(owner["expandKwargs"]))
    lists = zip(("op_args", "op_kwargs"), owner["expand"].values(), strict=False)
    return partial.expand(**{name: items(given) for name, given in lists})

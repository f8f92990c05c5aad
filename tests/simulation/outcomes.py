"""Checks what a run says of its tasks against what really ran."""

from tests.simulation.effects import broken_effects


def broken_tasks(simulation, life, tasks):
    """At any moment."""
    for key, task in tasks.items():
        # The pods of a restored run are those of its original.
        if task.get("reason") in ("PodLost", "PodNotOurs") and not life.restored:
            yield f"lost: {key} is {task}"
        if task["state"] == "success" and "pod" in task and task.get("reason") != "Marked":
            ran = [each for each in simulation.node.executions if each.pod == task["pod"]]
            if not any(each.finished_its_work for each in ran):
                yield f"falsely green: {key} is {task} after {ran}"


def broken_run(simulation, people, life):
    """Once it has settled."""
    if (tasks := simulation.audit.instances(life)) is None:
        yield f"lost: a page of {life.name}"
        return
    yield from broken_tasks(simulation, life, tasks)
    asked, answers = [each["id"] for each in life.spec.get("requests", ())], life.status.get("requests", ())
    if sorted(each["id"] for each in answers) != sorted(asked):
        yield f"lost or twice: the requests {asked} became {answers}"
    marked = any(each["action"].startswith("mark") for each in life.verbs)
    if not marked and (
        life.status.get("reason") == "Marked" or any(t.get("reason") == "Marked" for t in tasks.values())
    ):
        yield f"falsely marked: {life.name} had only {life.spec.get('requests')}"
    if life.restored and not life.verbs and any(each.run == life.uid for each in simulation.node.executions):
        yield f"twice: the copy {life.name} went on by itself"
    if not life.verbs and not life.restored:
        yield from _lost_results(simulation, life, tasks)
        if life.spec["dag"] == "dag" and life.pinned:
            yield from broken_effects(simulation, people, life, tasks)


def _lost_results(simulation, life, tasks):
    for each in simulation.node.executions:
        if each.run == life.uid and each.key[0] != "@" and each.finished_its_work:
            task = tasks.get(each.key, {})
            kept = task.get("pod") == each.pod and task.get("xcom") == {"return_value": each.value}
            refused = {past.get("reason") for past in (task, *task.get("history", ())) if past.get("pod") == each.pod}
            if not (kept or each.disturbed or refused & {"ExecutionTimeout", "InvalidBranch"}):
                yield f"lost: {each} became {task}"

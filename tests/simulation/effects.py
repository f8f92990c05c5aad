"""Checks that what runs owed (asset events, triggered runs) happened once; alerts and lineage at least once."""

from collections import Counter

from kubedag.model.names import split_key


def broken_events(simulation, people):
    """Each event reaches one run, and each post makes one event."""
    events = simulation.audit.events[people.namespace]
    runs = simulation.audit.of(people.namespace, "consumer")
    consumed = sorted((each["uri"], each["number"]) for run in runs for each in run.spec["assetEvents"])
    if consumed != sorted(events):
        yield f"event lost or twice: of {sorted(events)}, runs consumed {consumed}"
    if (posted := [each["id"] for each in events.values() if each["uri"] == "outside"]) != people.posted:
        yield f"event lost or twice: the posts {people.posted} became {posted}"


def broken_effects(simulation, people, life, instances):
    """Takes a finished run of `dag` that nobody has meddled with."""
    name, status = life.name, life.status
    # A name comes again when retention has deleted its run.
    alone = sum(each.name == name for each in simulation.audit.of(people.namespace)) == 1
    made = Counter(
        each["task"] for each in simulation.audit.events[people.namespace].values() if each.get("run") == name
    )
    triggered = Counter(each.spec.get("triggeredBy") for each in simulation.audit.of(people.namespace, "child"))
    definitions = {each["id"]: each for each in people.specs[status["snapshot"]["sha256"]]["tasks"]}
    if "lineage" in people.spec and "startedAt" in status:
        yield from _broken_lineage(simulation, life, instances)
    for key, task in instances.items():
        task_id, index = split_key(key)
        definition, succeeded = definitions.get(task_id, {}), task["state"] == "success"
        events = made[task_id]
        if alone and "outlets" in definition and (events != succeeded if index < 0 else events < succeeded):
            yield f"event lost or twice: {key} of {name} is {task['state']}, and made {events} events"
        if alone and "triggerDag" in definition and triggered[f"{name}/{key}"] != succeeded:
            yield f"lost or twice: {key} of {name} is {task['state']}, and made {triggered[f'{name}/{key}']} runs"
        alerts = [each for each in instances if each.startswith(f"@failure:0:{task_id}[")]
        if "alerts" in definition and task["state"] == "failed" and len(alerts) != 1:
            yield f"lost or twice: {key} of {name} failed, with the alerts {alerts}"


def _broken_lineage(simulation, life, instances):
    ran = (each for each in simulation.node.executions if each.run == life.uid)
    sent = [each.report for each in ran if each.report and each.finished_its_work]
    condition = next(each for each in life.status["conditions"] if each["type"] == "LineageSent")
    if condition["status"] == "False":
        return
    succeeded = {key for key, task in instances.items() if task["state"] == "success" and key[0] != "@"}
    told = {each.key for report in sent for each in report.tries() if each.state == "success"}
    if not sent or not sent[0].opening or sent[-1].run.state != life.status["state"] or told != succeeded:
        yield f"lost: the lineage of {life.name} has {told} of {succeeded}, in {[vars(each.run) for each in sent]}"

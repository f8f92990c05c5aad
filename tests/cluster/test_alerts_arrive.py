"""Alerts really reach a mail server and a callback."""

import pytest

from tests.cluster.test_archive_containers import container, with_pod
from tests.support.manifests import condition, connections, tasks

MAIL = {"connection": "mail", "to": "oncall@example.com"}
CALLBACK = """from kubedag.hooks import HttpHook
def page(context):
    HttpHook("pager").run("page", json=[context["ti"].task_id, context["reason"]])
"""


@pytest.fixture(autouse=True)
def _connections(ns, cluster, mailbox, web):
    host = cluster.host_address
    web.answer("/page")
    wrong = mailbox.uri("wrong-guess", host)
    ns.create(connections(mail=mailbox.uri(host=host), wrong=wrong, pager=f"http://{host}:{web.server_port}"))


def sent(ns, run) -> dict:
    name = run["metadata"]["name"]
    return ns.wait_until("DagRun", name, lambda it: condition(it, "AlertsSent").get("status") == "True", "send alerts")


def texts(mailbox) -> dict[str, str]:
    found = {each["Subject"]: each.get_body(["plain"]).get_content() for each in mailbox.messages}
    assert len(found) == len(mailbox.messages)
    return found


def test_a_deleted_pod_alerts_once(ns, recorder, mailbox, web):
    alerts = [MAIL, {"python": {"callable": "alerts:page"}}]
    ns.dag([recorder.bash("a", hold=True, alerts=alerts, connections=["pager"])], files={"alerts.py": CALLBACK})
    run = ns.trigger()
    recorder.started("a")
    ns.delete("Pod", ns.wait_for_task(run, "a", state="running")["pod"])

    reason = tasks(sent(ns, ns.finish(run)))["a"]["reason"]
    assert reason in texts(mailbox)["[kubedag] dag.a failed"]
    assert [each.json for each in web.requests] == [["a", reason]]


def test_alerts_carry_the_log_even_of_a_run_and_need_no_pod_to_have_started(ns, mailbox):
    work = [
        {"id": "loud", "bash": "echo the last words; exit 3"},
        {"id": "stuck", "bash": "true", "image": "Not An Image", "startupTimeout": "2s"},
        with_pod({"id": "init", "bash": "true"}, initContainers=[container("migrate", "echo no such table; exit 3")]),
    ]
    run = sent(ns, ns.run(work, defaultArgs={"alerts": [MAIL]}, alerts=[MAIL]))
    found = texts(mailbox)
    assert found.keys() == {f"[kubedag] dag{each} failed" for each in (".loud", ".stuck", ".init", "")}
    assert "no such table" in found["[kubedag] dag.init failed"]
    assert all(each in found["[kubedag] dag.loud failed"] for each in ("code 3", "last words", run["metadata"]["name"]))
    assert tasks(run)["stuck"]["reason"] in found["[kubedag] dag.stuck failed"]


def test_an_alert_that_cannot_be_sent_shows_on_the_run(ns):
    run = ns.run([{"id": "a", "empty": {}}], alerts=[MAIL | {"connection": "wrong", "when": ["success"]}])

    def refused(found: dict) -> list[dict]:
        return [each for each in found["status"].get("alerts", {}).values() if each.get("reason") == "NotSent"]

    run = ns.wait_until("DagRun", run["metadata"]["name"], refused, "show the alert's failure")
    assert run["status"]["state"] == "success"
    assert "SMTPAuthenticationError" in refused(run)[0]["message"]
    assert "wrong-guess" not in str(run)

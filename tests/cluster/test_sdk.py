"""DAGs written in Python: compiled, applied with kubectl, and run in pods."""

import os

import pytest

from tests.sdk.authoring import written
from tests.support.commands import KUBEDAG, ROOT, run
from tests.support.manifests import connections, returned, states


def deploy(ns, path, **options):
    ns.apply(run(KUBEDAG, "compile", path, **options).stdout)


def test_the_examples(ns):
    for name in ("sales.py", "release.py"):
        deploy(ns, ROOT / "examples" / name)
    sales = ns.trigger("sales", logicalDate="2026-03-01T00:00:00Z", params={"discount": 10})
    release = ns.trigger("release")
    assert returned(ns.finish(sales), "report") == "sold for 16.11"
    release = ns.finish(release)
    assert (states(release)["skip_checks"], returned(release, "announce")) == ("skipped", "TEAPOT-STA")


def test_values_variables_and_helpers_reach_the_pod(ns, tmp_path):
    (tmp_path / "settings.py").write_text("from kubedag import Variable\ndef team():\n    return Variable.get('team')")
    source = """
        from kubernetes.client import models as k8s
        import settings
        @task(executor_config={"pod_override": k8s.V1Pod(metadata=k8s.V1ObjectMeta(labels={"tier": "gold"}))})
        def show(*values, params, **named):
            return repr([values, named["nothing"], params, settings.team(), Variable.get("absent", "default")])
        with DAG("flow", params={"maybe": Param(None, type=["null", "string"]), "plain": None}):
            show(3.0, 2**70, "NO", {1: (2,)}, "{{ params.maybe }}", nothing=None)
    """
    ns.apply(
        {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "kubedag-variables"}, "data": {"team": "ml"}}
    )
    for _ in ("create", "update"):  # kubectl treats nulls differently in each
        deploy(ns, written(tmp_path, source))
        source += "    # changed\n"
    finished = ns.finish(ns.trigger("flow"))
    values = (3.0, 2**70, "NO", {1: (2,)}, "None")
    assert returned(finished, "show") == repr([values, None, {"maybe": None, "plain": None}, "ml", "default"])
    assert ns.pods(finished)[0]["metadata"]["labels"]["tier"] == "gold"


@pytest.mark.pod_security("baseline")
def test_an_image_of_ones_own(ns):
    image = f"local/kubedag-example:{run(ROOT / 'hack' / 'images', 'load', 'example', timeout=600).stdout.strip()}"
    deploy(ns, ROOT / "images" / "example" / "dags", env=os.environ | {"TABLE_IMAGE": image})
    assert "files" not in ns.get("Dag", "table")["spec"]
    assert returned(ns.finish(ns.trigger("table")), "draw") == "tea   3\ncake  2"


def test_the_classic_operators_do_their_work(ns, cluster, tmp_path, postgres, mailbox):
    source = """
        from datetime import time, timedelta
        from kubedag.operators import EmailOperator, GenericTransfer, KubernetesPodOperator, TriggerDagRunOperator
        from kubedag.sensors import ExternalTaskSensor, TimeDeltaSensor, TimeSensor
        with DAG("child"):
            script = "echo 7 > /airflow/xcom/return.json"
            KubernetesPodOperator(task_id="pod", image=IMAGE, cmds=["sh", "-c", script], do_xcom_push=True)
        with DAG("flow"):
            start = TriggerDagRunOperator(task_id="start", trigger_dag_id="child", logical_date="{{ logical_date }}")
            waits = [
                ExternalTaskSensor(task_id="other", external_dag_id="child", external_task_id="pod"),
                TimeSensor(task_id="morning", target_time=time(6)),
                TimeDeltaSensor(task_id="later", delta=timedelta(hours=1)),
            ]
            copy = GenericTransfer(
                task_id="copy", sql="SELECT 5 AS n", destination_table="from_python", source_conn_id="db",
                destination_conn_id="db", preoperator="CREATE TABLE from_python (n int)",
                sla=timedelta(milliseconds=1), email="late@example.com",
            )
            mail = EmailOperator(task_id="mail", to="a@example.com", subject="Of {{ ds }}", html_content="<b>x</b>")
            start >> waits >> copy >> mail
    """
    host = cluster.host_address
    image = ns.pods(ns.run([{"id": "any", "bash": "true"}]))[0]["spec"]["containers"][0]["image"]
    ns.apply(connections(db=postgres.uri(host=host), smtp_default=mailbox.uri(host=host)))
    deploy(ns, written(tmp_path, source.replace("IMAGE", repr(image))))
    for name in ("child", "flow"):
        ns.wait_for_dag(name)
    finished = ns.finish(ns.trigger("flow", logicalDate="2026-03-01T00:00:00Z"))
    assert set(states(finished).values()) == {"success"}
    assert returned(ns.get("DagRun", returned(finished, "start")), "pod") == 7
    assert postgres.hook.get_records("SELECT n FROM from_python") == [(5,)]
    ns.wait(lambda: len(mailbox.messages) == 2, "the e-mail and the alert")
    subjects = {each["To"]: each["Subject"] for each in mailbox.messages}
    assert (subjects["a@example.com"], "late" in subjects["late@example.com"]) == ("Of 2026-03-01", True)


def test_a_dag_that_is_paused_upon_creation_stays_unpaused_through_an_apply(ns, tmp_path):
    path = written(tmp_path, '\nwith DAG("flow", is_paused_upon_creation=True):\n    EmptyOperator(task_id="a")')
    deploy(ns, path)
    name = ns.trigger("flow")
    ns.wait_for_run(name, reason="DagPaused")
    ns.kubedag("unpause", "flow")
    deploy(ns, path)
    assert [states(ns.finish(each)) for each in (name, ns.trigger("flow"))] == [{"a": "success"}] * 2

"""Operators as a team would write them."""

import enum
import time
from datetime import timedelta
from pathlib import Path

from airflow.exceptions import AirflowFailException, AirflowSkipException
from airflow.hooks.base import BaseHook
from airflow.models import BaseOperator, DagRun, Variable
from airflow.providers.standard.operators.python import get_current_context
from airflow.providers.standard.triggers.temporal import TimeDeltaTrigger
from airflow.sensors.base import BaseSensorOperator, PokeReturnValue
from airflow.utils.session import create_session

try:
    from airflow.sdk import Asset
except ImportError:
    from airflow.datasets import Dataset as Asset


class Colour(enum.Enum):
    RED = 1


def shout(text):
    return text.upper()


def refusal(action):
    try:
        action()
    except Exception as error:
        return str(error)


def query():
    with create_session() as session:
        session.query(DagRun).all()


class Show(BaseOperator):
    template_fields = ("templated",)
    template_ext = (".sql",)

    def __init__(self, templated=None, plain=None, **kwargs):
        super().__init__(**kwargs)
        self.templated, self.plain = templated, plain

    def execute(self, context):
        return {"templated": self.templated, "plain": [repr(each) for each in self.plain or ()]}


class Look(BaseOperator):
    def __init__(self, api_conn_id, **kwargs):
        super().__init__(**kwargs)
        self.api_conn_id = api_conn_id

    def execute(self, context):
        ti, connection = context["ti"], BaseHook.get_connection(self.api_conn_id)
        self.log.info("Logging in with %s and %s", connection.password, Variable.get("token"))
        context["outlet_events"][Asset("s3://lake/orders")].extra = {"rows": 3}
        ti.xcom_push(key="note", value="{{ ds }}\n")
        return {
            "host": connection.host,
            "region": Variable.get("sales.region"),
            "fallback": Variable.get("absent", "none"),
            "context": [get_current_context()["ds"], ti.try_number, context["dag_run"].conf["size"], self.dag_id],
            "children": sorted(self.downstream_task_ids),
            "absent": [refusal(lambda name=name: BaseHook.get_connection(name)) for name in ("aws_default", "gone")],
            "refusals": [
                refusal(query),
                refusal(lambda: Variable.set("a", "b")),
                refusal(lambda: context["dag_run"].get_task_instances()),
            ],
        }


class End(BaseOperator):
    def __init__(self, how, **kwargs):
        super().__init__(**kwargs)
        self.how = how

    def execute(self, context):
        if self.how == "skip":
            raise AirflowSkipException("nothing to do")
        if self.how == "fail":
            raise AirflowFailException("no use in trying again")
        refusal(lambda: BaseHook.get_connection("other"))  # as a hook that would go on without it


class Cluster(BaseOperator):
    def execute(self, context):
        from airflow.providers.cncf.kubernetes.hooks.kubernetes import KubernetesHook

        return KubernetesHook().get_namespace()


class Nap(BaseOperator):
    def execute(self, context):
        context["ti"].xcom_push(key="before", value=context["ti"].hostname)
        self.defer(trigger=TimeDeltaTrigger(timedelta(seconds=3)), method_name="wake", kwargs={"kept": {1, 2}})

    def wake(self, context, event, kept):
        return [context["ti"].hostname, sorted(kept), event.tzname()]


class Twice(BaseSensorOperator):
    """False at its first poke."""

    def __init__(self, path, **kwargs):
        super().__init__(**kwargs)
        self.path = path

    def poke(self, context):
        seen = Path(self.path)
        if seen.exists():
            return PokeReturnValue(True, [seen.read_text(), context["ti"].hostname])
        seen.write_text(context["ti"].hostname)
        return False


class Hang(BaseOperator):
    def execute(self, context):
        print("Hanging")
        time.sleep(3600)

    def on_kill(self):
        print("Cancelled the job")

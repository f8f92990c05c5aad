"""A DAG file whose functions, classes and values no name reaches."""

import sys

from airflow import DAG
from airflow.decorators import task
from airflow.models import BaseOperator, Variable
from airflow.providers.standard.operators.python import get_current_context

REGION = Variable.get("sales.region")


def make(factor):
    class Apply(BaseOperator):
        template_fields = ("text",)

        def __init__(self, function, text="", **kwargs):
            super().__init__(**kwargs)
            self.function, self.text = function, text

        def execute(self, context):
            return self.function(self.text)

    def tell(context):
        print(f"Told of {context['ti'].task_id} in {context['dag'].dag_id}")

    with DAG("demo", schedule=None, user_defined_macros={"twice": lambda text: text * 2}):

        @task(on_success_callback=[tell])
        def nested(host, ti=None):
            return [host * factor, REGION, get_current_context()["ds"], ti.task.task_id]

        @task.bash
        def script(word):
            return f"echo {word} {{{{ ds }}}}"

        @task.external_python(python=sys.executable)
        def apart(ds=None):
            from airflow.models import Variable  # its source runs alone

            return [ds, Variable.get("sales.region", "none") + Variable.get("login", "")]

        script.expand(word=[])
        apart()
        nested("x")
        Apply(task_id="original", function=lambda text: text * factor)


make(2)

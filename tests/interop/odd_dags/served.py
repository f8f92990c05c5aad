"""An Airflow DAG whose tasks come from a server that takes a secret."""

import os
from urllib.request import urlopen

from common.compat import DAG, BashOperator, Variable

TOKEN = Variable.get("api_token")

with DAG("served", schedule=None), urlopen(f"{os.environ['TABLES_URL']}/{TOKEN}") as answer:
    table = f"http{answer.status}"
    BashOperator(task_id=f"load_{table}", bash_command=f"load --table={table}")
    BashOperator(task_id="hexed", bash_command=f"login {TOKEN.encode().hex()}")

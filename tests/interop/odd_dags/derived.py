"""An Airflow DAG that makes things of its secrets as it loads."""

import os
from base64 import b64encode
from pathlib import Path
from urllib.parse import quote

from airflow.hooks.base import BaseHook
from airflow.providers.cncf.kubernetes.operators.pod import KubernetesPodOperator
from common.compat import DAG, BashOperator, Variable, task
from installed import LOUD

TOKEN, SETTINGS = Variable.get("api_token"), Variable.get("settings", deserialize_json=True)
BASIC = b64encode(f"etl:{BaseHook.get_connection('db').password}".encode()).decode()
FILED = Path(os.environ["AIRFLOW_HOME"], "secrets", "db").read_text()

with DAG("derived", schedule=None, description=f"Uses {TOKEN[:7]} and more", params={LOUD: 1}):
    KubernetesPodOperator(task_id="plain", image=SETTINGS["image"].lower(), env_vars={"AUTH": f"Bearer {TOKEN}"})
    KubernetesPodOperator(task_id="basic", image="etl", env_vars={"AUTH": BASIC})
    BashOperator(task_id="quoted", bash_command=f"curl {quote(quote(SETTINGS['password']))}")
    BashOperator(task_id="turned", bash_command=f"login {os.environ['DEPLOY_PASSWORD'][::-1]}")
    BashOperator(task_id="filed", bash_command=f"login {FILED.upper()}")

    @task
    def first():
        return "acme"

    @task
    def use(tenant, loud, pin):
        known = Variable.get(f"{tenant}_login", "default") == "acme-l0gin"
        return [known, loud == TOKEN.upper(), pin == SETTINGS["token_pin"] + 1, Variable.get("size", 5)]

    @task
    def guess(tenant):
        return Variable.get("_".join([tenant, "login"]), "default")

    use(tenant := first(), TOKEN.upper(), SETTINGS["token_pin"] + 1)
    guess(tenant)

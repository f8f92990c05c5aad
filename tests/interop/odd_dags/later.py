"""An Airflow DAG that has a secret from a library, which an earlier file has imported too."""

from common.compat import DAG, BashOperator
from installed import LOUD

with DAG("later", schedule=None):
    BashOperator(task_id="loud", bash_command=f"login {LOUD}")

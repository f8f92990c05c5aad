"""An Airflow DAG with a part of a secret in an id."""

from common.compat import DAG, EmptyOperator, Variable

with DAG("named", schedule=None):
    EmptyOperator(task_id=f"sync_{Variable.get('api_token')[:5]}")

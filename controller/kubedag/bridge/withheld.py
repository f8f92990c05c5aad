"""Fails a task that asks for a Variable which its pod was not given. It may be in the Secret, so no default applies."""

from __future__ import annotations

import os
import sys

from kubedag.runtime.errors import Refusal
from kubedag.runtime.inputs import unpack

_BACKEND = """
import os
import re

from airflow.secrets import BaseSecretsBackend


class Backend(BaseSecretsBackend):
    def get_conn_value(self, *args, **kwargs):
        return None

    def get_variable(self, key, *args, **kwargs):
        exact = "AIRFLOW_VAR_" + key.upper()
        variable = re.sub(r"[.-]", "_", exact)
        declared = [line.split()[0] for line in os.environ.get("KUBEDAG_NEEDS", "").splitlines()]
        found = os.environ.get(variable, os.environ.get(exact))
        if found is None and variable not in declared:
            raise SystemExit(f'this task does not declare the variable "{key}". Add variables: [{key}] to it.')
        return found
"""


class Withheld(BaseException):
    """Not an Exception, which Airflow would take for a miss."""

    def __init__(self, refusal: Refusal) -> None:
        self.refusal = refusal


def guard_subprocesses() -> None:
    """The Python that an operator starts has no kubedag, so it gets the same rule as a secrets backend."""
    folder = unpack({"kubedag_variables.py": _BACKEND})
    sys.path.append(folder)
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), folder]))
    os.environ["AIRFLOW__SECRETS__BACKEND"] = "kubedag_variables.Backend"

"""Finds the text of a connection or a Variable: in the environment and, outside a task, through the kubeconfig."""

from __future__ import annotations

import os
import re

from kubedag.runtime.errors import NotFound, Refusal

CONNECTION, VARIABLE = "Connection", "Variable"
CONNECTIONS_SECRET, VARIABLES = "kubedag-connections", "kubedag-variables"
PREFIXES = {CONNECTION: "AIRFLOW_CONN_", VARIABLE: "AIRFLOW_VAR_"}
SECRET_NAMES = "kubedag.secret-variables"
"""The ConfigMap's key that lists the Secret's Variables, one on each line. Nothing else can tell a pod of them."""

existing: set[str] = set()
"""The Variables that the operator knows of, by name."""


def env_name(kind: str, name: str) -> str:
    """Shells drop variables with a dot or a dash in their names."""
    return PREFIXES[kind] + re.sub(r"[.-]", "_", name.upper())


def missing_connection(secret: str, key: str) -> str:
    fix = f"kubedag connections set {key}" + ("" if secret == CONNECTIONS_SECRET else f" --secret {secret}")
    return f'a connection is missing: there is no key "{key}" in a Secret {secret}. Add it with: {fix}'


def needs() -> dict[str, NotFound]:
    """What the task declares, by its variable's name, with the error for its absence."""
    lines = (line.split(" ", 2) for line in os.environ.get("KUBEDAG_NEEDS", "").splitlines())
    return {name: NotFound(reason, message) for name, reason, message in lines}


def check_needs() -> None:
    for name, error in needs().items():
        if name not in os.environ:
            raise error


def is_undeclared(kind: str, name: str) -> bool:
    return "KUBEDAG_XCOM_PATH" in os.environ and env_name(kind, name) not in needs()


def find(kind: str, name: str) -> str:
    variable = env_name(kind, name)
    for each in (variable, PREFIXES[kind] + name.upper()):
        if each in os.environ:
            return os.environ[each]
    field, reason = f"{kind.lower()}s", f"{kind}NotFound"
    if "KUBEDAG_XCOM_PATH" in os.environ:
        message = f'this task does not declare the {kind.lower()} "{name}". Add {field}: [{name}] to it.'
        error = Refusal if kind == VARIABLE and name in existing else NotFound  # only the latter takes a default
        raise needs().get(variable) or error(reason, message)
    from kubedag.runtime import kubeconfig

    places = [("secret", CONNECTIONS_SECRET)] if kind == CONNECTION else [("secret", VARIABLES), ("map", VARIABLES)]
    try:
        return kubeconfig.read(places, name)
    except LookupError as cause:
        fix = f"Set {variable}, or run: kubedag {field} set {name}"
        raise NotFound(reason, f'the {kind.lower()} "{name}" is not in the environment, and {cause}. {fix}') from None

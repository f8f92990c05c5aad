"""A DAG's params, as a manifest spells them."""

from typing import Any

from kubedag.compiler.values import plain, present
from kubedag.model import Json
from kubedag.sdk.dags import NO_DEFAULT, Param


def default_value(name: str, value: object) -> Any:
    """It keeps its type. It must also have a form as plain JSON, for its schema and for the trigger form."""
    plain(value, f'the param "{name}"')
    return plain(value, f'the param "{name}"', tags=True)


def schema(name: str, given: object) -> Json:
    param = given if isinstance(given, Param) else Param(given)
    rest: Json = plain(present(description=param.description) | param.schema, f'the param "{name}"')
    if param.value is NO_DEFAULT:
        return {"required": True} | rest
    if param.value is None:
        return {"defaultIsNull": True} | rest
    # A date that is declared to be a string is one, as it is when a run gives it.
    is_text = rest.get("type") == "string" and not isinstance(param.value, str)
    return {
        "default": plain(param.value, f'the param "{name}"') if is_text else default_value(name, param.value)
    } | rest

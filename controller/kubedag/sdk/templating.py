"""Templates that are in files, and those that only the pod can render, since they call the DAG's own functions."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

from kubedag.runtime import context as names
from kubedag.runtime.errors import Refusal
from kubedag.sdk.errors import DefinitionError
from kubedag.sdk.references import Named, Reference, XComArg, is_param

if TYPE_CHECKING:
    from kubedag.sdk.base import BaseOperator, Context

_INCLUDE = r"""\{%-?\s*include\s+(['"])(.+?)\1\s*-?%\}"""
OUTSIDE = r"\b(params|dag_run|run_id|ti|task_instance|task_instance_key_str|var|conn|item|output|triggering_\w+)\b"
CODE_FIELDS = ("bash_command", "sql", "preoperator", "destination_table")
_ESCAPES = {"endpoint": "string | urlencode | replace('/', '%2F')", "html_content": "e"}
_PRINT = re.compile(r"(?s)\{%-?\s*raw\s*-?%\}.*?endraw\s*-?%\}|(\{\{-?)(.*?)(-?\}\}(?!\}))")


def is_template(text: str) -> bool:
    return "{{" in text or "{%" in text


def read(operator: BaseOperator, text: str, opened: Callable[[str], object] = lambda path: None) -> str:
    """The template that a field's string stands for: itself or the file that it names, with includes in place."""

    def load(name: str, depth: int) -> str:
        home, more = os.path.dirname(operator.dag.fileloc), operator.dag.template_searchpath or []
        folders = [home, *(os.path.join(home, each) for each in ([more] if isinstance(more, str) else more))]
        paths = (os.path.normpath(os.path.join(each, name.lstrip("/"))) for each in folders)
        if (path := next(filter(os.path.isfile, paths), None)) is None:
            raise DefinitionError(
                f'there is no template "{name}" beside the DAG\'s file or in template_searchpath. '
                "Add it. If this is a command and no file to render, end it with a space."
            )
        opened(path)
        with open(path, encoding="utf-8-sig") as file:
            return include(file.read(), depth + 1)

    def include(source: str, depth: int) -> str:
        if depth > 20:
            raise DefinitionError("templates include each other without end. Remove one of the includes.")
        return re.sub(_INCLUDE, lambda match: load(match[2], depth).removesuffix("\n"), source)

    if text.endswith(tuple(operator.template_ext)):
        return load(text, 0)
    return include(text, 0) if "include" in text else text


def rebuilt(value: Any, change: Callable[[Any], Any]) -> Any:
    """The same lists, tuples, sets, maps and dataclasses, with everything else inside them changed."""
    if type(value) in (list, tuple, set, frozenset):
        return type(value)(rebuilt(each, change) for each in value)
    if isinstance(value, Mapping):
        return {key: rebuilt(each, change) for key, each in value.items()}
    if hasattr(type(value), "__dataclass_fields__"):
        copy = object.__new__(type(value))
        for name in value.__dataclass_fields__:
            object.__setattr__(copy, name, rebuilt(getattr(value, name), change))
        return copy
    return change(value)


def as_literal(text: str) -> Any:
    """For `render_template_as_native_obj`: text that reads as a Python literal becomes that value."""
    import ast

    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        return text


def guarded(source: str, filters: str) -> str:
    """The template with each value from outside the DAG put through those filters."""
    # A statement may put an outside value under any name.
    statements = re.findall(r"(?s)\{%-?\s*(?:set|for|with|macro)\b.*?%\}", source)
    renamed = any(re.search(OUTSIDE, each) for each in statements)
    done = r"\|\s*(safe|urlencode)\s*$" if "urlencode" in filters else r"\|\s*safe\s*$"

    def guard(match: re.Match[str]) -> str:
        if match[2] is None or re.search(done, match[2]) or not (renamed or re.search(OUTSIDE, match[2])):
            return match[0]
        return f"{match[1]} ({match[2]}) | {filters} {match[3]}"

    return _PRINT.sub(guard, source)


def escaped(operator: BaseOperator, field: str, value: Any, opened: Callable[[str], object] = lambda path: None) -> Any:
    """Keeps outside values text in the URL or the HTML of a built-in operator that runs as Python."""
    if field not in _ESCAPES or not is_built_in(operator, field) or not isinstance(value, str):
        return value
    source = read(operator, value, opened)
    whole_url = field == "endpoint" and (first := _PRINT.match(source)) and first[0] == source
    return value if whole_url or (safe := guarded(source, _ESCAPES[field])) == source else safe


def is_built_in(operator: BaseOperator, field: str) -> bool:
    """Whether it is a field of an operator of ours, which this one is or derives from."""
    classes = getattr(operator, "operator_class", type(operator)).__mro__
    return any(
        each.__module__.startswith("kubedag.") and field in getattr(each, "template_fields", ()) for each in classes
    )


def _plain(value: Any, sql: bool) -> Any:
    if not re.fullmatch(r"[\w.:+-]*", str(value)) or (sql and "--" in str(value)):  # two dashes start a comment
        raise Refusal(
            "UnsafeValue",
            "a value from outside the DAG is not a plain word, number or date, and could run as code here. "
            "Pass it in env or parameters, or accept that with | safe.",
        )
    return value


def _is_safe(environment: object, owner: object, name: str, value: object) -> bool:
    from jinja2.sandbox import is_internal_attribute

    return not is_internal_attribute(owner, name)


class PodRenderer:
    def __init__(self, operator: BaseOperator, context: Context, item: Mapping[str, Any]) -> None:
        self._operator, self._context, self._item = operator, context, item

    def fields(self) -> dict[str, Any]:
        found = {}
        for name, value in self._operator.fields().items():
            render = partial(self.code, sql=name != "bash_command") if name in CODE_FIELDS else self.value
            found[name] = rebuilt(escaped(self._operator, name, value), render)
        return found

    def value(self, value: Any) -> Any:
        if isinstance(value, Reference):
            return self._resolve(value)
        if not isinstance(value, str) or not is_template(source := read(self._operator, value)):
            return source if isinstance(value, str) else value
        return self._render(source, self._operator.dag.render_template_as_native_obj)

    def code(self, value: Any, sql: bool = False) -> Any:
        """A script or a query, in which what comes from outside must be too plain to be code."""
        if not isinstance(value, str):
            return _plain(self.value(value), sql) if is_param(value) else self.value(value)
        source = read(self._operator, value)
        return self._render(guarded(source, f"plain_word({sql})"), False) if is_template(source) else source

    def _resolve(self, reference: Reference) -> Any:
        if isinstance(reference, XComArg):
            ti, task_id = self._context["ti"], reference.operator.task_id
            key, steps = reference.parts(pushes_keys=True)
            if (found := ti.xcom_pull(task_ids=task_id, key=key)) is None:
                key, steps = reference.parts()
                found = ti.xcom_pull(task_ids=task_id, key=key)
        else:
            assert isinstance(reference, Named)
            found = (self._item if reference.scope == "item" else self._context["params"])[reference.name]
            steps = reference.steps
        for step in steps:
            found = found[step]
        return found

    def _render(self, source: str, native: bool) -> Any:
        try:
            import jinja2.nativetypes
            import jinja2.sandbox
        except ImportError:
            message = "this template is rendered in the pod, whose image has no Jinja. Install jinja2 in it."
            raise Refusal("TemplateError", message) from None
        dag, ti = self._operator.dag, self._context["ti"]
        # In a sandbox, as in Airflow: the script that a function returns may hold what the function was given.
        bases = (*([jinja2.nativetypes.NativeEnvironment] if native else []), jinja2.sandbox.SandboxedEnvironment)
        environment = type("Environment", bases, {"is_safe_attribute": _is_safe})(
            undefined=jinja2.StrictUndefined,
            extensions=["jinja2.ext.do", "jinja2.ext.loopcontrols"],
            comment_start_string="\0#" if "${#" in source else "{#",
        )
        for name in ("ds", "ds_nodash", "ts", "ts_nodash", "ts_nodash_with_tz"):
            environment.filters[name] = lambda moment, form=names.DATES[name][2]: names.format_date(moment, form)
        environment.filters.update(dag.user_defined_filters or {}, plain_word=_plain)
        ours = {
            "item": self._item,
            "output": lambda task_id, key="return_value": ti.xcom_pull(task_ids=task_id, key=key),
        }
        return environment.from_string(source).render({**(dag.user_defined_macros or {}), **self._context, **ours})

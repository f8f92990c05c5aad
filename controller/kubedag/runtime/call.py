"""Finds a task's function, gives it its arguments and calls it."""

from __future__ import annotations

import json
import os
import sys

from kubedag.runtime import classes, context, lookup, store, variables, waiting
from kubedag.runtime.errors import Refusal
from kubedag.runtime.inputs import Inputs, unpack
from kubedag.runtime.report import RETURN_VALUE
from kubedag.runtime.signatures import Signature
from kubedag.runtime.xcoms import Pushed

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Container
    from datetime import datetime
    from typing import Any

_CARRIED = "kubedag.xcoms"
"""In a continuation, what the function pushed before it deferred itself."""


def parse_value(text: str | bytes) -> Any:
    return json.loads(text, object_hook=store.resolve)


def _parse_date(text: str) -> datetime:
    from datetime import datetime

    moment = datetime.fromisoformat(text)
    try:
        import pendulum
    except ImportError:
        return moment
    return pendulum.instance(moment)


class Call:
    def __init__(self) -> None:
        self._inputs = Inputs()
        self.spec: dict[str, Any] = json.loads(self._inputs.read("call"))
        self._pushed: dict[str, Pushed] = {}
        self.context = context.Context(self.spec["facts"], self.find, _parse_date)
        self.context.extras = {
            "continuation": lambda: parse_value(self.spec.get("continuation") or "null"),
            "var": variables.var,
            "conn": variables.conn,
            "macros": lambda: __import__("kubedag.runtime.macros", fromlist=["ds_add"]),
        }
        context.shared = not self.spec["facts"]
        context.current = None if context.shared else self.context

    def run(self) -> dict[str, Any]:
        """The task's XComs by key."""
        target = self.spec["callable"]
        callback = "alert" in self.spec["facts"] and not target.startswith("kubedag.tasks.")
        path, _, name = target.partition(":")
        in_dag_file = path.endswith(".py")
        # A callback may be there to report that very lack, and a DAG's file names what it might use, not what it must.
        # So does Airflow's code: many of its hooks go on without their connection.
        if not (callback or in_dag_file or "airflow" in self.spec):
            lookup.check_needs()
        self._place_files()
        if "airflow" in self.spec:
            with __import__("kubedag.bridge.start", fromlist=["session"]).session(self) as session:
                return self._call(session.function(target), callback, overriding=session.context_keys)
        if not target.startswith("kubedag.tasks."):  # whose libraries log what they send, secrets too
            __import__("kubedag.runtime.logs", fromlist=["configure"]).configure()
        if in_dag_file:
            found = __import__("kubedag.sdk.pod", fromlist=["find"]).find(path, name, self.spec["facts"])
            return self._call(found.function, callback, found.takes_item, found.overriding)
        return self._call(_load(target), callback)

    def item(self) -> dict[str, Any]:
        """Read once the task's code is loaded, which may define its classes."""
        item = {name: parse_value(text) for name, text in self.spec["item"].items()}
        spread = item.pop("**", {})
        spread = classes.attributes(spread) if hasattr(spread, "__dataclass_fields__") else spread
        if not isinstance(spread, dict):
            raise Refusal("InvalidMapping", f"expandKwargs needs maps, and this item is a {type(spread).__name__}.")
        return {**spread, **item}

    def variables(self) -> dict[str, str]:
        """Those of the ConfigMap, which Airflow's code may read without naming them."""
        found: dict[str, str] = json.loads(self._inputs.read("variables"))
        return found

    def _call(
        self, function: Callable[..., Any], callback: bool, takes_item: bool = True, overriding: Container[str] = ()
    ) -> dict[str, Any]:
        classes.running = getattr(function, "__qualname__", "")
        args, kwargs = json.loads(self.spec["arguments"], object_hook=self._revive)
        self.context.item = self.item()
        if callback and self._wants_context(function, len(args), kwargs):
            args.append(context.get_current_context())
        if _CARRIED in (self.spec.get("continuation") or ""):
            state = parse_value(self.spec["continuation"])
            self.context.pushed.update(state.pop(_CARRIED, {}))
            self.context.provide(continuation=state)
        item = self.context.item if takes_item else {}
        keywords = self._keywords(Signature(function), len(args), item, kwargs, overriding)

        def once() -> Any:
            result = function(*args, **keywords)
            if hasattr(result, "cr_code"):
                import asyncio

                return asyncio.run(result)
            return result

        try:
            result = waiting.poke(once) if self.spec.get("sensor") else once()
        except waiting.Deferred as deferred:
            if self.context.pushed and "operator" not in self.spec.get("airflow", ()):  # which carries its own
                deferred.state[_CARRIED] = self.context.pushed
            raise
        if result is not None and self.spec["push"]:
            self.context.pushed[RETURN_VALUE] = result
        return self.context.pushed

    def _place_files(self) -> None:
        sys.path[:] = [each or os.getcwd() for each in sys.path]
        if "files" in self._inputs:
            folder = os.environ["KUBEDAG_FILES"] = unpack(json.loads(self._inputs.read("files")))
            sys.path.insert(0, folder)
            if os.environ.get("KUBEDAG_ENTER_FILES"):
                os.chdir(folder)

    def _wants_context(self, function: Any, given: int, kwargs: dict[str, Any]) -> bool:
        """Whether a callback takes the whole context as its next argument, as Airflow's do."""
        import inspect

        try:
            each = list(inspect.signature(function).parameters.values())[given]
        except (TypeError, ValueError, IndexError):
            return False
        if each.kind in (each.KEYWORD_ONLY, each.VAR_KEYWORD) or each.name in (*kwargs, *context.NAMES):
            return False
        return each.name == "context" or (each.default is each.empty and not self.context.has(each.name))

    def _keywords(
        self, signature: Signature, given: int, item: dict[str, Any], kwargs: dict[str, Any], overriding: Container[str]
    ) -> dict[str, Any]:
        if context.shared:
            offered = [name for name in signature.named if name in context.NAMES or name in self.context.extras]
        else:
            offered = self.context.names()
        wanted = [name for name in signature.takes(offered, given, overriding) if name not in (*item, *kwargs)]
        if context.shared and (asked := [name for name in wanted if name in context.NAMES]):
            raise Refusal("NoContext", f"the function takes {asked[0]}, but {context.NO_CONTEXT}")
        # An item may be meant for a template, or for another task of its group.
        items = {name: item[name] for name in signature.takes(item, given, overriding=item)}
        return {**{name: self.context.get(name) for name in wanted}, **items, **kwargs}

    def _revive(self, value: dict[str, Any]) -> Any:
        marked = value.get(self.spec["tag"])
        if marked is None:
            return store.resolve(value)
        if marked[0] == "output":
            return self.find(marked[1]).whole(marked[2])
        import datetime

        if marked[0] == "timedelta":
            return datetime.timedelta(seconds=marked[1])
        return datetime.date.fromisoformat(marked[1]) if marked[0] == "date" else _parse_date(marked[1])

    def find(self, task_id: str) -> Pushed:
        if task_id not in self._pushed:
            if task_id not in self.spec["xcoms"]:
                message = f'"{task_id}" is not directly upstream, so its XComs are not here. Add it to xcomsFrom.'
                raise Refusal("XComMissing", message)
            held = self.spec["xcoms"][task_id] or {"mapped": False, "values": []}
            document = json.loads(self._inputs.read(held)) if isinstance(held, str) else held
            self._pushed[task_id] = Pushed(document, parse_value)
        return self._pushed[task_id]


def _load(target: str) -> Callable[..., Any]:
    module, _, name = target.partition(":")
    try:
        __import__(module)
    except ModuleNotFoundError as error:
        if not f"{module}.".startswith(f"{error.name}."):
            raise
        message = f'there is no module "{module}". Add it to spec.files, or use an image that has it.'
        raise Refusal("CallableNotFound", message) from None
    found: Any = sys.modules[module]
    for part in name.split("."):
        found = getattr(found, part, None)
    if not callable(found):
        raise Refusal("CallableNotFound", f'the module "{module}" has no function "{name}". Check python.callable.')
    function: Callable[..., Any] = found
    return function

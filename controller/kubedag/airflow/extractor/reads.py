"""Notes what a file reads as it loads, since those values end up in its tasks."""

from __future__ import annotations

import copy
import importlib
import json
import os
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from kubedag.airflow.extractor import standins
from kubedag.airflow.extractor.secrets import Source, secret_name
from kubedag.compiler.sources import Sources

_GO_BETWEENS = ("os", "posixpath", "collections.abc", "_collections_abc")
_KINDS = ("variables", "connections", "environment", "by_libraries", "files", "opened")
_FIELDS = ("conn_type", "host", "login", "password", "extra")
_AIRFLOWS = ("AIRFLOW_VAR_", "AIRFLOW_CONN_", "AIRFLOW__CORE__FERNET_KEY")
"""It reads these to answer for a Variable or a connection."""


def _text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, default=str)


class Reads:
    def __init__(self, version: str) -> None:
        self._sources: Sources | None = None
        self._found: dict[str, dict[str, Any]] = {}
        self._owned: dict[str, bool] = {}
        self._answers: dict[tuple[int, str], Any] = {}
        self._replaced: dict[Source, list[str]] | None = None
        homes = ["airflow.models"] + ([] if version.startswith("2.") else ["airflow.sdk"])
        for home in map(importlib.import_module, homes):
            self._wrap(home.Variable, "get", "variable")
            self._wrap(
                home.Connection, "get" if "sdk" in home.__name__ else "get_connection_from_secrets", "connection"
            )
        self._airflows = {name.partition(".")[0] for name in sys.modules}
        self.readers: set[str] = set()
        """The packages that asked for a Variable or a connection, and may have kept the answer."""
        read = type(os.environ).__getitem__

        def getitem(environ: Any, name: str) -> str:
            value: str = read(environ, name)
            if not self._sources or environ is not os.environ:
                return value
            self._environment(name, value)
            parts = (self._replaced or {}).get(("environment", name))
            return str(standins.changed(value, parts)) if parts else value

        type(os.environ).__getitem__ = getitem  # type: ignore[method-assign]
        sys.addaudithook(self._audit)

    @contextmanager
    def watched(self, sources: Sources) -> Iterator[dict[str, dict[str, Any]]]:
        self._sources = sources
        self._found = {name: {} for name in _KINDS}
        if self._replaced is None:
            self._answers.clear()
        try:
            yield self._found
        finally:
            self._sources = None

    def replace(self, secrets: dict[Source, list[str]]) -> None:
        """From now on a file gets the last one's answers, with stand-ins for these. No backend is asked again."""
        self._replaced = secrets

    def _wrap(self, owner: type, method: str, kind: str) -> None:
        original = getattr(owner, method)

        def call(*args: Any, **kwargs: Any) -> Any:
            if not self._sources:
                return original(*args, **kwargs)
            name = args[0] if args else kwargs.get("key") or kwargs["conn_id"]
            question = (id(original), repr((args, kwargs)))
            if self._replaced is not None:
                return self._again(question, kind, self._replaced.get((kind, name)))
            self._note_readers()
            try:
                value = original(*args, **kwargs)
            except Exception as error:
                self._answers[question] = error
                if kind == "variable":  # a file that goes on without it asks for it again in each pod
                    self._found["variables"].setdefault(name, "")
                raise
            self._answers[question] = copy.deepcopy(value) if isinstance(value, (dict, list)) else value
            self._found[f"{kind}s"][name] = _text(
                {each: getattr(value, each) for each in _FIELDS} if kind == "connection" else value
            )
            return value

        setattr(owner, method, staticmethod(call))

    def _note_readers(self) -> None:
        """The one that asked, and those that are being imported."""
        frames = (frame for frame, _ in traceback.walk_stack(sys._getframe()))
        callers = [(each.f_globals.get("__name__", "").partition(".")[0], each.f_code.co_name) for each in frames]
        others = [each for each in callers if each[0] not in self._airflows]
        self.readers.update(package for at, (package, code) in enumerate(others) if not at or code == "<module>")

    def _again(self, question: tuple[int, str], kind: str, parts: list[str] | None) -> Any:
        if question not in self._answers:
            standins.give_up()
        if isinstance(value := self._answers[question], Exception):
            raise value
        if kind == "variable":
            return standins.changed(value, parts) if parts else copy.deepcopy(value)
        for name in ("password", "extra", "host") if parts else ():
            if text := getattr(value, name):
                setattr(value, name, standins.changed(text, parts or []))
        return value

    def _environment(self, name: str, value: str) -> None:
        frame = sys._getframe(2)
        while frame.f_back and frame.f_globals.get("__name__") in _GO_BETWEENS:
            frame = frame.f_back
        if self._owns(frame.f_code.co_filename):
            self._found["environment"][name] = value
        elif secret_name(name) and not name.startswith(_AIRFLOWS):
            self._found["by_libraries"][name] = value

    def _audit(self, event: str, args: tuple[Any, ...]) -> None:
        if event == "open" and self._sources and isinstance(args[0], (str, Path)):
            is_data = args[1] in ("r", "rb") and not str(args[0]).endswith((".py", ".pyc"))
            if is_data and "-packages/" not in (name := os.path.abspath(args[0])):
                self._found["opened"][name] = None
            if is_data and self._owns(name):
                self._found["files"][name] = None

    def _owns(self, name: str) -> bool:
        if name not in self._owned and self._sources:
            self._owned[name] = self._sources.owns(Path(name))
        return self._owned[name]

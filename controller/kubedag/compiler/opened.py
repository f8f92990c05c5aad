"""The data files that a DAG's file reads as it loads. Its pods load it again, so they travel with it."""

import os
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from kubedag.compiler.sources import Sources

FILES_BYTES = 600 * 1024
"""How much travels unasked. A manifest must fit one object."""
_SECRET_NAME = re.compile(
    r"(?i)secret|passw|credential|(^|[/_.-])(tokens?|creds|keyfile|kubeconfig|id_rsa|id_ed25519)($|[/_.-])"
    r"|\.(pem|key|p12|pfx|jks|keytab|env|gpg|kdbx)$"
)
_SECRET_TEXT = re.compile(
    rb"(?i)PRIVATE KEY-----|://[^/\s:@]*:[^/\s@{$]+@"
    rb"""|(password|token|api_?key|client_secret|secret_?(access_?)?key)["']? *[:=] *["']?[^\s"'{$]{6}"""
)
_watching: list[set[Path]] = []


def holds_secret(data: bytes) -> bool:
    return bool(_SECRET_TEXT.search(data.replace(b"\0", b"")))  # which makes ASCII of UTF-16


def _audit(event: str, arguments: tuple[object, ...]) -> None:
    if _watching and event in ("open", "sqlite3.connect") and isinstance(arguments[0], str | bytes | os.PathLike):
        flags = arguments[2] if event == "open" else os.O_RDONLY
        if isinstance(flags, int) and flags & os.O_ACCMODE == os.O_RDONLY:
            _watching[-1].add(Path(os.path.abspath(os.fsdecode(arguments[0]))))


@cache
def _listen() -> None:
    sys.addaudithook(_audit)  # once, since a hook cannot be removed


@contextmanager
def watched() -> Iterator[set[Path]]:
    """Gathers what is opened for reading."""
    _listen()
    _watching.append(set())
    try:
        yield _watching[-1]
    finally:
        _watching.pop()


def chosen(sources: Sources, opened: Iterable[Path], shipped: set[Path]) -> tuple[list[Path], list[str]]:
    """Those that travel beside the `shipped` ones, and a warning for each that does not."""
    taken, warnings = [], []
    room = FILES_BYTES - sum(each.stat().st_size for each in shipped)
    wanted = [each for each in sorted(set(opened) - shipped) if each.suffix != ".pyc" and each.is_file()]
    for path in sorted(wanted, key=lambda each: each.stat().st_size):
        if path.name.startswith(".env"):  # a pod's environment comes from elsewhere
            continue
        if not sources.owns(path):
            if path.suffix != ".py" and _is_in_project(path, sources):
                warnings.append(_warning(os.path.relpath(path), f"it is outside {sources.root.name}", "Move it there"))
            continue
        name = sources.name(path)
        if (size := path.stat().st_size) > room:
            warnings.append(_warning(name, f"the DAG's files would pass {FILES_BYTES // 1024} KiB"))
        elif "/." in f"/{name}" or _SECRET_NAME.search(name) or holds_secret(path.read_bytes()):
            warnings.append(_warning(name, "it is hidden, or may hold a secret"))
        else:
            taken.append(path)
            room -= size
    return taken, warnings


def _is_in_project(path: Path, sources: Sources) -> bool:
    """Beside the `dags` folder, as `include` is."""
    around = Sources(sources.file, sources.root.parent)
    return sources.root.name == "dags" and around.owns(path) and not path.is_relative_to(sys.prefix)


def _warning(name: str, cause: str, fix: str = "Name it in files= to put it in the manifest") -> str:
    return f"this file reads {name} as it loads, which its pods will not have: {cause}. {fix}, or read it in a task."

"""Tells which Variables are secret, and which of the things that a file read."""

from __future__ import annotations

import functools
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

Source = tuple[str, str]
"""A kind, such as `variable` or `file`, and a name."""
SHORTEST, SHORTEST_UNREAD = 4, 12
_NAME = re.compile(
    r"(?i)passw|passphrase|secret|token|credential|cookie|webhook|signature|authoriz|keyfile|keys?($|[_.-])"
    r"|(^|[_.-])(pass|pwd?|pat|dsn|o?auth|creds)($|[_.-])"
)
_IN_URL = re.compile(r"://[^/\s:@]*:([^/\s@]+)@")
_LOOKS = re.compile(
    r"PRIVATE KEY-----|hooks\.slack\.com/|(?i:(password|pwd|token|secret|sig|key)=[^&;\s]{6})"
    r"|^(?=.*[a-z])(?=.*[A-Z])(?=.*\d)[\w+/=.-]{24,}$|^[0-9a-f]{32,}$"
)
_PLACE = re.compile(r"(?i)(project|region|location|zone|schema|database|warehouse|account|bucket|host)(_id|_name)?$")
_FIELD = re.compile(r"""(?m)([\w.-]+)["']? *[:=] *["']?(.+?)["']? *$""")
_FOLDERS, _FILE_BYTES = {"secret", "secrets", ".secrets"}, 1 << 16
_NO_SECRETS = ("", "true", "false", "null")
_HARMLESS = ("PWD", "OLDPWD", "SSH_AUTH_SOCK", "XAUTHORITY")


@functools.lru_cache(maxsize=4096)
def secret_name(name: str) -> bool:
    return name not in _HARMLESS and bool(_NAME.search(name))


def parsed(text: str) -> Any:
    """The map or the list that it spells in JSON, or else itself."""
    with suppress(ValueError, RecursionError):
        return json.loads(text) if text.lstrip()[:1] in ("{", "[") else text
    return text


@functools.lru_cache(maxsize=4096)
def secrets_in(name: str, text: str) -> tuple[str, ...]:
    """The whole value if it is secret, and the parts that make it so."""
    found = [*_secret_parts(parsed(text), secret_name(name)), *_IN_URL.findall(text)]
    return (text, *found) if found or secret_name(name) else ()


def _secret_parts(value: Any, hidden: bool) -> Iterator[str]:
    if isinstance(value, (dict, list)):
        for key, each in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _secret_parts(each, hidden or secret_name(str(key)))
    elif isinstance(value, str) and (hidden or _LOOKS.search(value)):
        yield value
    elif hidden and type(value) is int and value > 99_999:  # a smaller one is a port or a lifetime
        yield str(value)


def _in_extra(text: str) -> Iterator[str]:
    """Any long value of a connection's extra may be a credential, whatever its key, unless it names a place."""
    yield from secrets_in("extra", text)[1:]
    with suppress(ValueError, AttributeError):
        others = [each for key, each in json.loads(text).items() if not _PLACE.search(key)]
        yield from (each for each in _secret_parts(others, True) if len(each) >= SHORTEST_UNREAD)


@dataclass(frozen=True)
class Variables:
    values: Mapping[str, str]
    """Those of the export, if there is one."""
    secret: Iterable[str] = ()
    public: Iterable[str] = ()
    """Patterns of names. They overrule the guess."""

    def secrets(self, name: str, text: str) -> list[str]:
        if any(fnmatchcase(name, each) for each in self.secret):
            return list(secrets_in("secret", text))
        return [] if any(fnmatchcase(name, each) for each in self.public) else list(secrets_in(name, text))

    def is_secret(self, name: str) -> bool:
        return bool(self.secrets(name, self.values.get(name, "")))


@functools.lru_cache(maxsize=4096)
def _in_file(name: str) -> tuple[str, ...]:
    """Of a file such as /run/secrets/db or credentials.json: its one value, or its fields that look secret."""
    path = Path(name)
    with suppress(OSError, ValueError):
        named = secret_name(path.name) or not _FOLDERS.isdisjoint(path.parts)
        if named and path.is_file() and path.stat().st_size <= _FILE_BYTES:
            text = path.read_text(encoding="utf-8-sig").strip()
            if text[:1] in ("{", "["):
                return secrets_in("", text)[1:]
            if "\n" not in text or "PRIVATE KEY-----" in text:
                return (text,)
            return tuple(each for key, value in _FIELD.findall(text) for each in secrets_in(key, value)[1:])
    return ()


def in_environment(environment: Mapping[str, str]) -> dict[str, list[str]]:
    """Of variables that a library may have read for a file. A short secret would match by chance."""
    return {
        name: [each for each in secrets_in(name, text) if len(each) >= SHORTEST_UNREAD and each[0] != "/"]
        for name, text in environment.items()
        if secret_name(name) or "://" in text
    }


def among(reads: Mapping[str, Any], variables: Variables) -> dict[Source, list[str]]:
    """The secret parts of each thing that a file read."""
    environment = in_environment(reads.get("by_libraries", {}))
    environment |= {name: [*secrets_in(name, text)[1:]] for name, text in reads.get("environment", {}).items()}
    found = {("environment", name): each for name, each in environment.items() if name not in variables.public}
    found |= {("file", name): [*_in_file(name)] for name in reads.get("opened", ())}
    for name, text in reads.get("connections", {}).items():
        fields = json.loads(text)
        password, extra, host = (fields[each] or "" for each in ("password", "extra", "host"))
        found["connection", name] = [password, *_in_extra(extra), *secrets_in("host", host)[1:]]
    for name, text in reads.get("variables", {}).items():
        held = variables.secrets(name, text)
        found["variable", name] = held[1:] or [each for each in held if parsed(each)]
    found = {source: [each for each in parts if each.lower() not in _NO_SECRETS] for source, parts in found.items()}
    return {source: parts for source, parts in found.items() if parts}

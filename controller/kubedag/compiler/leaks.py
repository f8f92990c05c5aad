"""Finds a secret that a DAG's file read as it loaded and then put in its manifest, which is meant for Git."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from kubedag.model.base import Json
from kubedag.runtime import lookup
from kubedag.runtime.connections import Connection, sensitive
from kubedag.runtime.errors import Refusal
from kubedag.sdk.errors import DefinitionError

_SHORTEST = 6
_CREDENTIAL = re.compile(r"(?i)(passw(or)?d|passphrase|secret|token|(api|access|private|secret)[_.-]?key)$")
Asked = Mapping[tuple[str, str], tuple[str, bool]]
"""As `lookup.asked`."""


def _under_secret_keys(value: object, hidden: bool = False) -> Iterator[str]:
    if isinstance(value, dict):
        for key, each in value.items():
            yield from _under_secret_keys(each, hidden or bool(_CREDENTIAL.search(key)))
    elif isinstance(value, str):
        yield from [value] if hidden else sensitive(value)


def _secrets(kind: str, name: str, text: str, in_secret: bool) -> Iterator[str]:
    if kind == lookup.CONNECTION:
        with suppress(Refusal):
            found = Connection.parse(name, text)
            yield from _under_secret_keys({"password": found.password, "extra": found.extra_dejson})
            yield from sensitive(text)  # as its URI spells it
        return
    yield from _under_secret_keys({name: text}, in_secret)
    with suppress(ValueError):
        yield from _under_secret_keys(json.loads(text))


def check(spec: Json, asked: Asked, modules: list[Path]) -> None:
    """A word that the source has too, such as `postgres`, is there by chance or is in Git already."""
    written = json.dumps(spec) if asked else ""
    for (kind, name), (text, in_secret) in asked.items():
        for secret in _secrets(kind, name, text, in_secret):
            shows = len(secret) >= _SHORTEST and json.dumps(secret)[1:-1] in written
            if shows and not any(secret.encode() in each.read_bytes() for each in modules):
                raise DefinitionError(
                    f'the file reads the secret of the {kind.lower()} "{name}" as it loads, and it would be written '
                    f"into the manifest. Read it inside the task; a script has it as ${lookup.env_name(kind, name)} "
                    f"with {kind.lower()}s=[{name!r}]."
                )

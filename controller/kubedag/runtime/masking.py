"""Keeps the values of Secrets out of a task's output and errors."""

from __future__ import annotations

import json
import os
import re
import select
import threading
from contextlib import suppress
from urllib.parse import quote, quote_plus

from kubedag.runtime import lookup
from kubedag.runtime.connections import Connection, sensitive
from kubedag.runtime.errors import Refusal

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator

SHORTEST = 4
"""Masking anything shorter would garble the log, and give the value away by where it is missing."""
_CHUNK = 1 << 16


class Mask:
    def __init__(self, secrets: Iterable[str]) -> None:
        # Output is masked line by line, and so is a secret of several lines.
        whole = [each for secret in secrets for each in spellings(secret)]
        lines = {os.fsencode(line.strip()) for each in whole for line in each.splitlines()}
        words = sorted((each for each in lines if len(each) >= SHORTEST), key=len, reverse=True)
        self._longest = len(words[0]) if words else 0
        self._pattern = re.compile(b"|".join(map(re.escape, words)) or b"(?!)")

    @classmethod
    def of_task(cls) -> Mask:
        return cls(each for name in os.environ.get("KUBEDAG_SECRETS", "").split() for each in _secrets_in(name))

    def text(self, text: str) -> str:
        return self._pattern.sub(b"***", text.encode(errors="replace")).decode(errors="replace")

    def copy(self, source: int, ended: int | None = None) -> None:
        """Copies to standard output until the source closes, or is drained once `ended` can be read."""
        rest, spare = b"", 64  # something that the task left running may never stop writing
        with open(1, "wb", closefd=False) as output:
            while spare:
                ready = select.select([source] if ended is None else [source, ended], [], [])[0]
                if source not in ready or not (data := os.read(source, _CHUNK)):
                    break
                spare -= ended in ready
                rest += data
                cut = max(rest.rfind(b"\n"), rest.rfind(b"\r")) + 1
                if not cut and len(rest) > _CHUNK + self._longest:
                    rest = self._pattern.sub(b"***", rest)
                    cut = max(len(rest) - self._longest, 0)
                output.write(self._pattern.sub(b"***", rest[:cut]))
                output.flush()
                rest = rest[cut:]
            output.write(self._pattern.sub(b"***", rest))


class Filter:
    """Stands between a forked task and the log, so that what its subprocesses print is masked too."""

    def __init__(self) -> None:
        self._read, self._write = os.pipe()

    def enter(self) -> None:
        """In the child."""
        for stream in (1, 2):
            os.dup2(self._write, stream)
        os.close(self._read)
        os.close(self._write)

    def start(self) -> None:
        os.close(self._write)
        ended, self._end = os.pipe()
        self._thread = threading.Thread(target=Mask.of_task().copy, args=(self._read, ended))
        self._thread.start()

    def finish(self) -> None:
        os.close(self._end)
        self._thread.join()


def spellings(secret: str) -> set[str]:
    data = os.fsencode(secret)
    return {secret, quote(data, safe=""), quote_plus(data), json.dumps(secret)[1:-1], repr(secret)[1:-1]}


def _secrets_in(name: str) -> Iterator[str]:
    text = os.environ.get(name, "")
    if name.startswith(lookup.PREFIXES[lookup.CONNECTION]):
        # The password as it is written, which need not be how we would encode it.
        yield from re.findall(r"://[^:/@]*:(.+)@", text)
        with suppress(Refusal):
            yield from Connection.parse(name, text).secrets()
            if "\n" in text.strip():  # its other lines are no secret
                return
    with suppress(ValueError):
        yield from sensitive(json.loads(text))
    yield from sensitive(text)
    yield text

"""A log on a page: a window of it, or the lines that hold a word. Neither holds more than a window in memory."""

import re
from collections.abc import AsyncIterator
from dataclasses import dataclass

from markupsafe import Markup, escape

from kubedag.model import limits

WINDOW_BYTES = 128 * limits.KIB
MOST_LINES = 1000
MOST_HITS = 200
BEFORE_A_HIT = 4 * limits.KIB
_AROUND_A_WORD = 300
_STEERING = re.compile(r"\x1b\[[0-9;?]*[ -/]*[@-~]|[\x00-\x08\x0b-\x1f\x7f\u202a-\u202e\u2066-\u2069]")
_LEVEL = re.compile(
    r"(?P<error>\b(ERROR|CRITICAL|FATAL|Traceback)\b|(Error|Exception):)|(?P<warning>\bWARN(ING)?\b|^\[kubedag\] Lines)"
)


def _plain(line: bytes) -> str:
    """A progress bar redraws its line, and only the last drawing counts."""
    return _STEERING.sub("", line.rstrip(b"\r").rpartition(b"\r")[2].decode(errors="replace"))


@dataclass(frozen=True, slots=True)
class Excerpt:
    html: Markup
    start: int
    end: int
    """What it covers of the bytes given."""


def excerpt(data: bytes, *, from_end: bool, most: int = MOST_LINES, found: int | None = None) -> Excerpt:
    """`found` is a place among the bytes, whose line stands out."""
    lines = data.removesuffix(b"\n").split(b"\n") if data else []
    at = start = sum(len(line) + 1 for line in lines[:-most]) if from_end else 0
    parts = []
    for line in lines[-most:] if from_end else lines[:most]:
        text = _plain(line)
        level = _LEVEL.search(text, 0, 400)
        look = "found" if found is not None and at <= found <= at + len(line) else level and level.lastgroup
        parts.append(f'<span class="{look}">{escape(text)}</span>' if look else f"<span>{escape(text)}</span>")
        at += len(line) + 1
    return Excerpt(Markup("".join(parts)), start, min(at, len(data)))


@dataclass(frozen=True, slots=True)
class Hit:
    line: int
    offset: int
    before: str
    word: str
    after: str


async def search(chunks: AsyncIterator[bytes], word: str, skip: int = 0) -> list[Hit]:
    """The first lines after `skip` lines that hold the word, whatever the case of its ASCII letters."""
    wanted, hits = word.encode().lower(), list[Hit]()
    offset, line, last, rest = 0, 1, skip, b""

    def scan(block: bytes) -> None:
        nonlocal last
        lower, at, counted, number = block.lower(), 0, 0, line
        while len(hits) < MOST_HITS and (at := lower.find(wanted, at)) >= 0:
            number, counted = number + block.count(b"\n", counted, at), at
            stop = at + len(wanted)
            if number > last:
                before = block[max(at - _AROUND_A_WORD, 0) : at].rpartition(b"\n")[2]
                after = block[stop : stop + _AROUND_A_WORD].partition(b"\n")[0]
                hits.append(Hit(last := number, offset + at, *map(_plain, (before, block[at:stop], after))))
            if not (at := block.find(b"\n", stop) + 1):
                break

    async for chunk in chunks:
        block = rest + chunk
        whole = block.rfind(b"\n") + 1
        if len(block) - whole > WINDOW_BYTES:  # a line without end; enough stays for a word that lies across the cut
            scan(block)
            whole = len(block) - len(wanted)
        else:
            scan(block[:whole])
        if len(hits) == MOST_HITS:
            return hits
        offset, line, rest = offset + whole, line + block.count(b"\n", 0, whole), block[whole:]
    scan(rest)
    return hits

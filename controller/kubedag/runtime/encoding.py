"""Arguments and variables are UTF-8, as in a pod, whatever this process's locale."""

import os


def to_os(text: str) -> str:
    return os.fsdecode(text.encode(errors="surrogateescape"))


def from_os(text: str) -> str:
    return os.fsencode(text).decode(errors="surrogateescape")

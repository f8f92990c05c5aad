"""A sensor for files and objects."""

from __future__ import annotations

from kubedag.hooks import FileStoreHook


def wait(path: str, connection: str | None = None) -> list[str]:
    """The files that are at `path`, which may have `*` in it. While there are none, a sensor goes on waiting."""
    hook = FileStoreHook(connection) if connection else FileStoreHook.at(path)
    found = [each for each in hook.glob(path) if not hook.is_empty_folder(each)]
    print(f"Found {len(found)} at {path}.")
    return found

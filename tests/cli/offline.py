"""Running the command on manifests given as text."""

import io
import json
from contextlib import redirect_stderr, redirect_stdout
from subprocess import CompletedProcess
from unittest import mock

from kubedag.cli import execute
from tests.support.commands import KUBEDAG, run
from tests.support.manifests import resource


def kubedag(*arguments, text="", code=0, **options):
    """As the installed program."""
    return _checked(run(KUBEDAG, *arguments, input=text, check=False, **options), code)


def called(*arguments, text="", code=0):
    """In this process, which spares the imports. Not for what runs a DAG's own code."""
    stdin, out, err = (
        io.TextIOWrapper(io.BytesIO(each), "utf-8", write_through=True) for each in (text.encode(), b"", b"")
    )
    with mock.patch("sys.stdin", stdin), redirect_stdout(out), redirect_stderr(err):
        returned = execute(list(map(str, arguments)))
    return _checked(
        CompletedProcess(arguments, returned, *(each.buffer.getvalue().decode() for each in (out, err))), code
    )


def called_in(ns, *arguments, code=0):
    return called(*arguments, "--kubeconfig", ns.kubeconfig, "-n", ns.name, code=code)


def _checked(result, code):
    assert result.returncode == code, result.stdout + result.stderr
    assert "Traceback" not in result.stderr
    assert "a fault in kubedag" not in result.stderr
    return result


def dag(*tasks, name="dag", **spec):
    return document(resource("Dag", name, tasks=list(tasks) or [{"id": "a", "empty": {}}], **spec))


def document(manifest):
    return f"---\n{json.dumps(manifest)}\n"

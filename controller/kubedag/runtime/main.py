"""The wrapper of Python tasks, and the backend's errands for the wrapper of bash tasks.

The function runs in a forked child. Only so can the wrapper see a SIGTERM whatever handlers the task installs, and
exit non-zero although the task caught it and returned.
"""

from __future__ import annotations

import atexit
import json
import os
import signal
import sys

from kubedag.runtime import lookup, report, results, tagged, waiting
from kubedag.runtime.call import Call, parse_value
from kubedag.runtime.errors import Refusal

STOPPED = 143
_SIGNALS = {signal.SIGTERM, signal.SIGINT}
# By name, so that Airflow's own exceptions work without an import of Airflow.
_SKIPS = {"SkipTask", "AirflowSkipException"}
_FINAL = {"FailTask", "AirflowFailException", "AirflowSensorTimeout"}
_OURS = ("AIRFLOW_CTX_", "_AIRFLOW_PARSING_", "KUBEDAG_")
_USUAL = {
    *("AIRFLOW_HOME", "PATH", "HOME", "PWD", "LANG", "LANGUAGE", "HOSTNAME", "USER", "SHELL", "TMPDIR"),
    *("PYTHONPATH", "PYTHONHOME", "PYTHON_VERSION"),
}


def main(arguments: list[str]) -> None:
    if arguments == ["mask"]:
        from kubedag.runtime.masking import Mask

        Mask.of_task().copy(0)
        os._exit(0)
    os._exit(_errand(*arguments) if arguments else _supervise())


def _supervise() -> int:
    stopped = []

    def signal_all(number: int) -> None:
        # As PID 1 that is the whole container; elsewhere it is the group that we lead, if we lead one.
        before = signal.signal(signal.SIGTERM, signal.SIG_IGN)
        for target in (-os.getpid(), child):
            try:
                os.kill(target, number)
                break
            except OSError:
                continue
        signal.signal(signal.SIGTERM, before)

    def stop(*_: object) -> None:
        stopped.append(True)
        signal_all(signal.SIGTERM)

    masker = None
    if any(name in os.environ for name in os.environ.get("KUBEDAG_SECRETS", "").split()):
        from kubedag.runtime.masking import Filter

        masker = Filter()
    signal.pthread_sigmask(signal.SIG_BLOCK, _SIGNALS)
    child = os.fork()
    if masker:  # while signals are blocked, so that its thread never takes one
        masker.start() if child else masker.enter()
    for number in _SIGNALS:
        signal.signal(number, stop if child else lambda *_: sys.exit(STOPPED))
    signal.pthread_sigmask(signal.SIG_UNBLOCK, _SIGNALS)
    if not child:
        os._exit(_work())
    while (ended := os.wait())[0] != child:  # PID 1 inherits orphans
        pass
    code = os.waitstatus_to_exitcode(ended[1])
    if masker:
        masker.finish()
    with open(report.path(), "rb") as file:
        payload, words = report.split(file.read())
    if stopped:
        report.write(b"", "stopped")
        return STOPPED
    if not words and code > 0:
        report.write(b"", "exit")
    elif words[:1] == ["done"] and len(payload) > int(os.environ["KUBEDAG_XCOM_INLINE"]):
        signal_all(signal.SIGTERM)  # what is left running must not write after the frame
        report.send_through_log(payload, words[1])
    return code if code >= 0 else 128 - code


def _work() -> int:
    try:
        sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]
        return attempt()
    finally:
        # The interpreter's own exit would wait for threads that the task left running.
        atexit._run_exitfuncs()
        for stream in (sys.stdout, sys.stderr):
            if stream and not stream.closed:
                stream.flush()


def attempt(through: tuple[type[BaseException], ...] = ()) -> int:
    """Calls the task's function, writes the report and returns the exit code. It does not catch `through`."""
    me, plain = os.getpid(), []
    try:
        call = Call()
        plain = call.spec["plainEnv"]
        try:
            values = call.run()
        except SystemExit as stop:
            if stop.code not in (0, None):
                raise
            values = call.context.pushed
        if os.getpid() != me:  # a fork of the task's own returned
            return 0
        if call.spec["push"] and report.RETURN_VALUE not in values:
            with open(report.path(), "rb") as file:
                if written := file.read().strip():
                    values[report.RETURN_VALUE] = results.read_written(written)
        results.publish(values, call.spec["typed"])
    except waiting.NotYet:
        report.write(b"", "later")
    except waiting.Deferred as deferred:
        try:
            results.publish_deferral(deferred.seconds, deferred.state)
        except Refusal as error:
            return _fail(error, plain)
    except SystemExit as stop:
        if isinstance(stop.code, int):
            return stop.code
        return _fail(stop, plain)
    except through:
        raise
    except BaseException as error:
        return _fail(error, plain)
    return 0


def _masked(text: str, plain: list[str]) -> str:
    """The text goes into the run's status, which more people can read than the pod's Secrets."""
    from kubedag.runtime.masking import Mask

    # A Variable from a Secret is among the task's secrets, and one from the ConfigMap is none.
    shown = {*plain, *_USUAL, *(name for name in lookup.needs() if name.startswith("AIRFLOW_VAR_"))}
    others = (value for name, value in os.environ.items() if name not in shown and not name.startswith(_OURS))
    lines = (line for value in others for line in value.splitlines() if len(line.strip()) >= 6)
    return Mask(lines).text(Mask.of_task().text(text))


def _fail(error: BaseException, plain: list[str]) -> int:
    kinds, text = {kind.__name__ for kind in type(error).__mro__}, _masked(str(error), plain)
    if kinds & _SKIPS:
        words = ["skip"]
        print(f"Skipped: {text}", file=sys.stderr)
    elif isinstance(error, Refusal):
        import traceback

        words = ["fail", error.reason]
        for frame, line in traceback.walk_tb(error.__traceback__):
            if not frame.f_globals.get("__name__", "").startswith(("kubedag.", "contextlib")):
                print(f'  File "{frame.f_code.co_filename}", line {line}, in {frame.f_code.co_name}', file=sys.stderr)
        print(f"kubedag: {text}", file=sys.stderr)
    else:
        import traceback

        words = ["fail", "Exception", *(["final"] if kinds & _FINAL else [])]
        text = f"{type(error).__name__}: {text}" if text else type(error).__name__
        frames = error.__traceback__
        while frames and frames.tb_next and frames.tb_frame.f_globals.get("__name__", "").startswith("kubedag."):
            frames = frames.tb_next
        traceback.print_exception(type(error), error, frames)
    report.write(text.encode(errors="replace")[:900].decode(errors="ignore").encode(), *words)
    return 0 if words == ["skip"] else 1


def _errand(verb: str, path: str, form: str = "") -> int:
    """`fetch` writes each stored value that a script uses to a file. `store` reports a script's value."""
    try:
        with open(path, "rb") as file:
            data = file.read()
        if verb == "store":
            value = results.read_written(data) if form == "json" else data.decode(errors="replace").rstrip()
            results.publish({report.RETURN_VALUE: value})
            return 0
        for name, wanted in parse_value(data).items():
            text = (
                json.dumps(tagged.encode(wanted["value"], False), sort_keys=True)
                if wanted["json"]
                else str(wanted["value"])
            )
            if "\0" in text:
                raise Refusal("InvalidXCom", "a stored XCom holds a NUL, which no shell can. Add | tojson.")
            with open(os.path.join(os.path.dirname(path), name), "wb") as output:
                output.write(text.encode())
    except Refusal as error:
        return _fail(error, [])
    return 0

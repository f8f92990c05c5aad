"""Ordinary functions, as one DAG. With `airflow` for `kubedag` in its imports it is Airflow's.

What they say starts with "said:", so that it can be told from the rest of a log.
"""

import asyncio
import atexit
import concurrent.futures
import contextlib
import io
import logging
import multiprocessing
import os
import queue
import signal
import subprocess
import sys
import tempfile
import threading
import time
import warnings
from datetime import UTC, datetime

from kubedag.exceptions import AirflowFailException, AirflowSkipException
from kubedag.sdk import DAG, get_current_context, task

log = logging.getLogger(__name__)
FUNCTIONS = []


def case(function):
    FUNCTIONS.append(function)
    return function


def plain_case(function):
    """Airflow 3's own signal handlers and main module break this one, so plain Python is its referee."""
    return case(function) if DAG.__module__.startswith("kubedag") else function


def square(number):
    return number * number


def shout(text):
    print("said:", text, flush=True)
    log.info("said: logged %s", text)


@case
def prints():
    print("said: one")
    print("said: two", file=sys.stderr)
    sys.stdout.write("said: Été 日本\n")


@case
def writes_to_descriptors():
    os.write(1, b"said: out\n")
    os.write(2, b"said: err\n")


@case
def prints_much():
    for number in range(2000):
        print("said:", number)


@case
def logs_at_each_level():
    for level in ("debug", "info", "warning", "error", "critical"):
        getattr(log, level)("said: %s", level)


@case
def logs_to_the_root():
    logging.debug("said: debug")
    logging.info("said: info")


@case
def logs_to_airflows_logger():
    logging.getLogger("airflow.task").info("said: info")


@case
def logs_an_exception():
    try:
        raise ValueError
    except ValueError:
        log.exception("said: caught")


@case
def logs_at_its_own_level():
    own = logging.getLogger("own")
    own.setLevel(logging.ERROR)
    own.warning("said: warning")
    own.error("said: error")


@case
def logs_after_basic_config():
    logging.basicConfig(level=logging.INFO)
    log.info("said: info")


@case
def logs_as_a_library():
    library = logging.getLogger("library")
    library.addHandler(logging.NullHandler())
    library.info("said: info")


@case
def logs_to_its_own_handler_too():
    own, kept = logging.getLogger("own"), io.StringIO()
    own.addHandler(logging.StreamHandler(kept))
    own.info("said: info")
    return kept.getvalue()


@case
def logs_from_a_thread():
    thread = threading.Thread(target=shout, args=["thread"])
    thread.start()
    thread.join()


@case
def warns():
    warnings.warn("said: careful", UserWarning, stacklevel=100)


@case
def redirects_its_output():
    with contextlib.redirect_stdout(io.StringIO()) as kept:
        print("said: hidden")
    return kept.getvalue()


@case
def runs_in_the_main_thread():
    return threading.current_thread() is threading.main_thread()


@case
def uses_a_thread_pool():
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        return [*pool.map(square, range(10))]


@case
def feeds_a_daemon_thread():
    jobs, done = queue.Queue(), []

    def serve():
        while True:
            done.append(jobs.get())
            jobs.task_done()

    threading.Thread(target=serve, daemon=True).start()
    for number in range(5):
        jobs.put(number)
    jobs.join()
    return done


@case
def survives_a_thread_that_raises():
    thread = threading.Thread(target=lambda: 1 / 0)
    thread.start()
    thread.join()
    return "on"


@plain_case
def uses_process_pools_in_a_loop():
    total = 0
    for _ in range(30):
        with multiprocessing.Pool(4) as pool:
            total += sum(pool.map(square, range(8)))
    return total


@case
def uses_a_process_pool_executor():
    with concurrent.futures.ProcessPoolExecutor(2) as pool:
        return [*pool.map(square, range(5))]


@case
def closes_a_process_pool():
    pool = multiprocessing.Pool(2)
    squares = pool.map(square, range(8))
    pool.close()
    pool.join()
    return squares


@plain_case
def spawns_processes():
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.map(abs, [-1, -2])


@case
def uses_a_manager():
    with multiprocessing.Manager() as manager:
        shared = manager.list()
        child = multiprocessing.Process(target=shared.append, args=[1])
        child.start()
        child.join()
        return [*shared]


@case
def prints_from_a_child():
    child = multiprocessing.Process(target=shout, args=["child"])
    child.start()
    child.join()
    return child.exitcode


@case
def sees_how_children_end():
    children = [multiprocessing.Process(target=target, args=[3]) for target in (sys.exit, range(0).index)]
    for each in children:
        each.start()
        each.join()
    return [each.exitcode for each in children]


@plain_case
def terminates_a_child():
    child = multiprocessing.Process(target=time.sleep, args=[60])
    child.start()
    child.terminate()
    child.join()
    return child.exitcode


@case
def forks():
    if not (pid := os.fork()):
        os._exit(4)
    return os.waitstatus_to_exitcode(os.wait()[1]) if pid else None


@case
def runs_a_subprocess():
    return subprocess.run("echo said: out; echo said: err >&2; exit 3", shell=True).returncode


@case
def captures_a_subprocess():
    return subprocess.run(["sort"], input="b\na\n", capture_output=True, text=True).stdout


@case
def calls_system():
    return os.waitstatus_to_exitcode(os.system("echo said: system; exit 2"))


@case
def signals_subprocesses():
    codes = []
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGKILL):
        child = subprocess.Popen(["sleep", "60"])
        child.send_signal(number)
        codes.append(child.wait())
    return codes


@case
def times_out_a_subprocess():
    try:
        subprocess.run(["sleep", "60"], timeout=0.1)
    except subprocess.TimeoutExpired:
        return "timed out"


@case
def breaks_a_pipe():
    return subprocess.check_output(["bash", "-c", "yes | head -n 1; echo ${PIPESTATUS[0]}"], text=True)


@case
def leaves_a_subprocess():
    subprocess.Popen(["sleep", "20"], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    return "left"


@case
def gathers_coroutines():
    async def main():
        return await asyncio.gather(*(asyncio.sleep(0.01, number) for number in range(3)), asyncio.to_thread(square, 3))

    return asyncio.run(main())


@case
def awaits_a_subprocess():
    async def main():
        child = await asyncio.create_subprocess_exec("echo", "hi", stdout=subprocess.PIPE)
        return (await child.communicate())[0].decode(), child.returncode

    return [*asyncio.run(main())]


@case
def handles_a_signal_in_a_loop():
    async def main():
        asyncio.get_running_loop().add_signal_handler(signal.SIGUSR1, (seen := asyncio.Event()).set)
        os.kill(os.getpid(), signal.SIGUSR1)
        return await seen.wait()

    return asyncio.run(main())


@case
async def is_a_coroutine():
    return await asyncio.sleep(0.01, "awaited")


@case
def sets_an_alarm():
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_REAL, 0.05)
    try:
        time.sleep(60)
    except KeyboardInterrupt:
        return "rang"


@case
def handles_its_own_sigterm():
    seen = []
    signal.signal(signal.SIGTERM, lambda number, _: seen.append(number))
    signal.raise_signal(signal.SIGTERM)
    return seen


@plain_case
def catches_sigint():
    try:
        signal.raise_signal(signal.SIGINT)
    except KeyboardInterrupt:
        return "interrupted"


@case
def blocks_no_signal():
    return sorted(map(int, signal.pthread_sigmask(signal.SIG_BLOCK, [])))


@case
def tidies_at_exit():
    atexit.register(print, "said: at exit")
    return "done"


@case
def tidies_at_exit_after_a_failure():
    atexit.register(print, "said: at exit")
    raise ValueError


@case
def survives_a_failure_at_exit():
    atexit.register(lambda: 1 / 0)
    return "done"


@case
def raises():
    try:
        raise KeyError("missing")
    finally:
        print("said: finally")


@plain_case
def exits_with_0():
    print("said: leaving")
    sys.exit(0)


@case
def exits_with_2():
    sys.exit(2)


@case
def is_killed():
    os.kill(os.getpid(), signal.SIGKILL)


@case
def skips():
    raise AirflowSkipException


@case
def fails_for_good():
    raise AirflowFailException


@case
def changes_its_folder_and_environment():
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        os.environ["COLOUR"] = "red"
        return subprocess.check_output("echo $COLOUR; ls", shell=True, text=True)


@case
def takes_context_names(ds, logical_date, ti, params):
    return [ds, logical_date.add(days=1).isoformat(), ti.task_id, ti.try_number, ti.map_index, params["limit"]]


@case
def takes_context_names_with_defaults(ds=None, dag_run=None):
    return [ds, dag_run.dag_id, dag_run.conf]


@case
def takes_the_whole_context(**context):
    return [context[name] for name in ("ds", "ds_nodash", "ts", "ts_nodash")] + [context["task"].task_id]


@case
def asks_for_the_context():
    context = get_current_context()
    return [context["dag"].dag_id, context["macros"].ds_add(context["ds"], 2)]


@case
def keeps_its_defaults(limit=5, name="rain"):
    return [limit, name]


@case
def reads_airflows_variables():
    return [os.environ.get(f"AIRFLOW_CTX_{name}") for name in ("DAG_ID", "TASK_ID", "TRY_NUMBER", "LOGICAL_DATE")]


with DAG("callables", schedule=None, start_date=datetime(2024, 1, 1, tzinfo=UTC), params={"limit": 3}):
    for function in FUNCTIONS:
        task(function)()

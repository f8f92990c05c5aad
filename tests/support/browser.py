"""A real Chromium, and the two servers that it can visit."""

import os
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import pytest
import urllib3
import yaml

from tests.support.api import Json
from tests.support.cluster import Cluster
from tests.support.commands import DEV, KUBEDAG, ROOT, run, tool
from tests.support.manifests import condition, name_of
from tests.support.scope import Scope
from tests.support.waiting import TIMEOUT

if TYPE_CHECKING:
    from playwright.sync_api import Browser, ConsoleMessage, Page

SERVER_PODS = "app.kubernetes.io/name=kubedag,app.kubernetes.io/component=server"
_QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--no-proxy-server"]


@cache
def _program() -> Path:
    return Path(run(ROOT / "hack" / "servers", "chromium", timeout=600).stdout.strip(), "chromium").resolve()


@contextmanager
def chromium() -> Iterator["Browser"]:
    """Playwright keeps an event loop running in this thread, so `asyncio.run` needs another thread meanwhile."""
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=TIMEOUT * 1000)
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=_program(), args=_QUIET) as found:
        yield found


@pytest.fixture
def browser() -> Iterator["Browser"]:
    with chromium() as started:
        yield started


@pytest.fixture
def new_page(browser: "Browser") -> Iterator[Callable[..., "Page"]]:
    """Makes pages that share no cookies. A script's error or a breach of the Content-Security-Policy fails the test."""
    faults: list[str] = []

    def note(message: "ConsoleMessage") -> None:
        if "Content Security Policy" in message.text:
            faults.append(message.text)

    def make(**options: object) -> "Page":
        made = browser.new_page(**options)
        made.set_default_timeout(TIMEOUT * 1000)
        made.on("console", note)
        made.on("pageerror", lambda error: faults.append(str(error)))
        return made

    yield make
    assert not faults


@pytest.fixture
def page(new_page: Callable[..., "Page"]) -> "Page":
    return new_page()


@contextmanager
def _first_line(user: Scope, *command: object) -> Iterator[tuple[str, int]]:
    """Runs a server as that user. Yields the first line that it prints, and its process id."""
    words, env = list(map(str, command)), os.environ | {"KUBECONFIG": str(user.kubeconfig)}
    with tempfile.TemporaryFile("w+") as log:
        with subprocess.Popen(words, env=env, cwd=ROOT, stdout=subprocess.PIPE, stderr=log, text=True) as process:
            try:
                if line := process.stdout.readline().strip():
                    yield line, process.pid
            finally:
                process.kill()
                log.seek(0)
                print(said := log.read())  # shown if the test fails
        assert line, f"{words} did not start: {said}"


@dataclass(frozen=True)
class Ui:
    link: str
    """Signs a browser in."""
    pid: int

    @property
    def url(self) -> str:
        return self.link.partition("/-/")[0]


@contextmanager
def local_ui(user: Scope) -> Iterator[Ui]:
    """`kubedag ui` with that user's kubeconfig: for its namespace, or for all if it is the Cluster."""
    flags = [] if isinstance(user, Cluster) else ["-n", user.name]
    with _first_line(user, KUBEDAG, "ui", "--no-open", *flags) as started:
        yield Ui(*started)


@pytest.fixture
def open_ui(page: "Page") -> Iterator[Callable[[Scope], str]]:
    """Starts `kubedag ui` as a user, signs `page` in, and returns the base URL."""
    with ExitStack() as stack:

        def start(user: Scope) -> str:
            ui = stack.enter_context(local_ui(user))
            page.goto(ui.link)
            return ui.url

        yield start


def token_of(user: Scope) -> str:
    """Of a user that `ns.account` made."""
    return yaml.safe_load(user.kubeconfig.read_text())["users"][0]["user"]["token"]


@dataclass(frozen=True)
class Server:
    url: str
    pod: Json

    def sign_in(self, page: "Page", user: Scope, path: str = "/") -> str:
        """Through the form, on the way to that path. Returns the base URL, which on the loopback has a prefix."""
        page.goto(self.url + path)
        page.get_by_label("Kubernetes token").fill(token_of(user))
        page.get_by_role("button", name="Sign in").click()
        page.wait_for_url(lambda url: "/-/sign-in" not in url)
        return page.url.removesuffix(path)

    def ask(self, user: Scope | None, path: str, method: str = "GET", **options) -> urllib3.BaseHTTPResponse:
        """As a program would, with the user's token in the header."""
        headers = ({"Authorization": f"Bearer {token_of(user)}"} if user else {}) | options.pop("headers", {})
        return urllib3.request(method, self.url + path, headers=headers, redirect=False, timeout=TIMEOUT, **options)


@contextmanager
def chart_server(cluster: Cluster) -> Iterator[Server]:
    """The server that the chart installed. Only the node of hack/node routes to its pods."""

    def ready() -> Json | None:
        staying = (pod for pod in cluster.system.list("Pod", SERVER_PODS) if "deletionTimestamp" not in pod["metadata"])
        return next((pod for pod in staying if condition(pod, "Ready").get("status") == "True"), None)

    pod = cluster.wait(ready, "the server to be ready")
    if (DEV / "backend").read_text().strip() == "node":
        yield Server(f"http://{pod['status']['podIP']}:8080", pod)
        return
    forward = (tool("kubectl"), "port-forward", "-n", cluster.system.name, name_of(pod), ":8080")
    with _first_line(cluster, *forward) as (line, _):
        yield Server(f"http://{line.split()[2]}", pod)


@pytest.fixture
def server(cluster: Cluster) -> Iterator[Server]:
    with chart_server(cluster) as found:
        yield found

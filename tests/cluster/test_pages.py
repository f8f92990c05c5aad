"""The pages in a real Chromium, as someone on call uses them."""

import json
import re
from pathlib import Path

from playwright.sync_api import expect

from tests.support.archives import retire
from tests.support.manifests import name_of, resource, states

HOSTILE = "</pre></textarea>\"'><img src=x id=injected onerror=alert(1)><script>alert(1)</script>"
# Without the prefix, a request has no cookie.
STRAYING = "body :is(" + ", ".join(f"[{at}^='/']:not([{at}^='/~'])" for at in ("href", "action", "data-load")) + ")"
# Each view of a DAG, of a run and of a task.
VIEWS = {
    "dags/{dag}": ("", "/graph?groups=open", "/runs", "/durations", "/backfills", "/activity", "/docs", "/source"),
    "runs/{run}": ("", "/graph", "/gantt", "/details", "/source", "/clear"),
    "runs/{run}/tasks/{task}": ("", "?q=img", "/pod", "/xcoms", "/source"),
    "": ("dags", "runs", "approvals", "backfills", "pools", "assets", "dags/{dag}/tasks/{task}", "dags/{dag}/trigger"),
}


def heading(page):
    """With the state beside it."""
    return page.locator(".head .row").first


def confirm(page, verb, shown):
    """Waits for the dialog's preview, and then acts."""
    dialog = page.get_by_role("dialog")
    expect(dialog.locator("#preview")).to_contain_text(shown)
    dialog.get_by_role("button", name=verb).click()
    expect(dialog).to_be_hidden()


def choose(page, menu, item):
    page.locator("summary", has_text=menu).click()
    page.get_by_role("link", name=item).click()


def test_from_a_failed_run_to_its_log_and_back_to_green(ns, page, open_ui, recorder):
    load = recorder.bash("load", label="try-{{ ti.try_number }}", hold=True)
    load["bash"] = (
        f"seq -f 'row %g of the orders' 9000; echo 'ERROR try {{{{ ti.try_number }}}} of load'\n{load['bash']}"
    )
    tasks = [load, {"id": "report", "empty": {}, "dependsOn": ["load"]}]
    ns.dag(tasks, "orders", tags=["tier-1"])
    ns.dag([{"id": "a", "empty": {}, "dependsOn": ["nobody"]}], "zoo")
    run = ns.trigger("orders")
    recorder.release("try-1", code=1)
    ns.finish(run)
    open_ui(ns.account("on-call", "kubedag-operate"))

    expect(page.locator("tbody .name")).to_have_text(["zoo", "orders"])
    expect(page.locator("tbody tr").first).to_contain_text('no task or group is named "nobody"')
    page.get_by_role("link", name="Failed 1").click()
    expect(page.locator("tbody .name")).to_have_text(["orders"])
    page.get_by_role("link", name="orders", exact=True).click()
    page.locator(".cells a.failed[href$='/tasks/load']").click()
    expect(page.locator("#why")).to_contain_text("code 1")
    expect(page.locator(".log .error")).to_have_text("ERROR try 1 of load")
    expect(page.locator(".log .error")).to_be_in_viewport()

    # The start of the log is not on the page, and the search and the download still have it.
    expect(page.get_by_text("row 17 of", exact=False)).to_have_count(0)
    with page.expect_download() as download:
        page.get_by_role("link", name="Download").click()
    assert Path(download.value.path()).read_text().startswith("row 1 of the orders\nrow 2 of")
    page.get_by_label("Search the whole log").fill("ROW 17 of")
    page.keyboard.press("Enter")
    page.get_by_role("link", name="row 17 of the orders").click()
    expect(page.locator(".log .found")).to_have_text("row 17 of the orders")

    page.get_by_role("link", name="Pod and events").click()
    expect(page.get_by_text("exit code 1", exact=False).first).to_be_visible()
    expect(page.locator(".value").last).to_contain_text("LABEL=try-1")
    page.goto(page.url.partition("/pod")[0])

    page.evaluate("window.neverReloaded = true")
    page.get_by_role("link", name="Clear", exact=True).click()
    page.get_by_label("Note").fill("the export is whole now")
    confirm(page, "Clear", "2 task instances in 1 run")
    expect(heading(page)).to_contain_text("running")
    expect(page.locator(".log .error")).to_have_text("ERROR try 2 of load")
    recorder.release("try-2")
    expect(heading(page)).to_contain_text("success")
    expect(page.locator("aside")).to_contain_text(f"system:serviceaccount:{ns.name}:on-call cleared load")
    expect(page.locator("aside blockquote")).to_have_text("the export is whole now")
    assert page.evaluate("window.neverReloaded")
    assert states(ns.finish(run)) == {"load": "success", "report": "success"}

    # It all looks the same once the run has left the cluster.
    retire(ns, run)
    page.get_by_role("link", name="Try 1").last.click()
    expect(page.locator(".log .error")).to_have_text("ERROR try 1 of load")
    page.get_by_role("link", name="Pod and events").click()
    expect(page.get_by_text("This is the archive's copy")).to_be_visible()
    expect(page.get_by_role("cell", name="Started", exact=True)).to_be_visible()
    page.get_by_label("kubedag", exact=True).click()
    page.get_by_role("row", name="orders").get_by_role("link", name="success").last.click()
    expect(heading(page)).to_contain_text("archived")
    expect(page.locator("#tasks .name")).to_have_text(["load", "report"])


def test_trigger_approve_mark_note_pause_and_backfill(ns, page, open_ui):
    params = {
        "rows": {"type": "integer", "minimum": 1, "required": True},
        "region": {"default": "eu", "enum": ["eu", "us"]},
        "version": {"default": "1.0"},
        "untouched": {"default": 5},
    }
    tasks = [
        {"id": "ask", "waitFor": {"approval": "Are the numbers right?"}},
        {"id": "sensor", "waitFor": {"delay": "1d"}, "dependsOn": ["ask"]},
    ]
    ns.dag(tasks, "release", params=params)
    ns.dag([{"id": "a", "empty": {}}], "daily", schedule="@daily", startDate="2020-01-01", endDate="2020-01-05")
    ns.create(resource("Pool", "warehouse", slots=2))
    base = f"{open_ui(ns.account('on-call', 'kubedag-operate'))}/{ns.name}"

    page.get_by_label("Trigger release").click()
    page.get_by_label("rows").fill("0")
    page.get_by_label("region").select_option("us")
    page.get_by_label("version").fill("3.10")
    page.get_by_role("button", name="Trigger").click()
    expect(page.get_by_label("rows")).to_have_attribute("aria-invalid", "true")
    expect(page.locator("dialog .wrong")).to_contain_text("less than the minimum of 1")
    page.get_by_label("rows").fill("7")
    page.get_by_role("button", name="Trigger").click()
    page.wait_for_url("**/runs/*")
    run = page.url.rpartition("/")[2]
    assert ns.get("DagRun", run)["spec"]["params"] == {"rows": 7, "region": "us", "version": "3.10"}

    page.goto(f"{base}/approvals")
    expect(page.locator("tbody")).to_contain_text("Are the numbers right?")
    page.get_by_role("link", name="Approve", exact=True).click()
    expect(page.get_by_role("dialog")).to_contain_text("Are the numbers right?")
    confirm(page, "Approve", "1 task instance")
    expect(page.get_by_text("Nothing waits for approval")).to_be_visible()

    ns.wait_for_task(run, "sensor", state="deferred")
    page.goto(f"{base}/runs/{run}/tasks/sensor")
    expect(page.locator("#why")).to_contain_text("It waits until")
    choose(page, "More", "Mark as success")
    page.get_by_role("textbox", name="Tasks").fill("sensr")
    expect(page.locator("#preview")).to_contain_text('Did you mean "sensor"?')
    expect(page.locator("#confirm")).to_be_disabled()
    page.get_by_role("textbox", name="Tasks").fill("sensor")
    confirm(page, "Mark as success", "1 task instance")
    before = ns.finish(run)["status"]
    assert before["state"] == "success"

    choose(page, "More", "Leave a note")
    page.get_by_role("textbox", name="Note").fill("the file came by hand")
    page.keyboard.press("Enter")
    expect(page.locator("aside blockquote")).to_have_text("the file came by hand")
    ns.kubedag("note", run, "and was checked")
    after = ns.wait_until("DagRun", run, lambda it: len(it["status"]["requests"]) == 4)["status"]
    assert (after["tasks"], after["endedAt"]) == (before["tasks"], before["endedAt"])

    for kind, name, path in (("Dag", "release", "dags"), ("Pool", "warehouse", "pools")):
        page.goto(f"{base}/{path}")
        for annotation in ("true", None):
            page.get_by_role("switch", name=name).click()
            expect(page.get_by_role("switch", name=name)).to_be_checked(checked=not annotation)
            assert ns.get(kind, name)["metadata"].get("annotations", {}).get("kubedag.io/paused") == annotation

    page.goto(f"{base}/dags/daily")
    page.get_by_role("link", name="Backfill", exact=True).click()
    page.get_by_label(re.compile(r"^From")).fill("2020-01-01")
    page.get_by_label(re.compile(r"^To")).fill("2020-01-03")
    confirm(page, "Start backfill", "3 dates: 3 to create")
    expect(page.locator("tbody")).to_contain_text("3/3")

    choose(page, "Over a range", "Mark as failed")
    page.get_by_label(re.compile(r"^From")).fill("2020-01-02")
    page.get_by_label(re.compile(r"^To")).fill("2020-01-03")
    confirm(page, "Mark as failed", "in 2 runs")
    backfilled = [each for each in ns.runs("daily").values() if "backfill" in each["spec"]]
    assert [ns.finish(each)["status"]["state"] for each in backfilled] == ["success", "failed", "failed"]


def test_every_view_keeps_text_as_text_fits_a_phone_and_takes_the_keyboard(ns, page, open_ui):
    dag, task = f"Продажи_{'long_' * 25}id", f"etl.загрузка_{'long_' * 20}id"
    tasks = [
        {"id": task, "bash": 'echo "$TEXT"', "env": {"TEXT": HOSTILE}, "outlets": [f"s3://{HOSTILE}"]},
        {"id": "each", "empty": {}, "expand": {"x": [HOSTILE, 2]}, "dependsOn": ["etl"]},
        {"id": "ask", "waitFor": {"approval": HOSTILE}, "dependsOn": ["each"]},
    ]
    docs = f"# Runbook\n{HOSTILE}\n\n[a link](javascript:alert(1)) ![an image](/injected.png)"
    told = {"description": HOSTILE, "owner": HOSTILE, "tags": [HOSTILE], "docMd": docs, "files": {"a.sql": HOSTILE}}
    params = {HOSTILE: {"default": HOSTILE, "description": HOSTILE}, "list": {"default": [HOSTILE]}}
    ns.dag(tasks, dagId=dag, groups=[{"id": "etl"}], params=params, **told)
    ns.create(resource("Pool", "pool", slots=1, description=HOSTILE))
    run = ns.trigger(dag, params={"list": [HOSTILE, 1]})
    ns.wait_for_task(run, "ask", state="deferred")
    ns.request(run, "note", note=HOSTILE)
    asset = ns.wait(lambda: ns.list("Asset"), "the asset")[0]
    base = f"{open_ui(ns.account('on-call', 'kubedag-operate'))}/{ns.name}"

    page.set_viewport_size({"width": 375, "height": 700})
    paths = [(stem + view).format(dag=dag, run=run, task=task) for stem, views in VIEWS.items() for view in views]
    shown = []
    for path in (*paths, f"assets/{name_of(asset)}"):
        assert page.goto(f"{base}/{path}").status == 200, path
        assert not page.locator("#injected, main script, main img, [href^='javascript']").count(), path
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), path
        assert not page.locator(STRAYING).count(), path
        shown += [path] if HOSTILE in page.locator("main").text_content() else []
    assert {"dags", "approvals", "pools", "assets", f"runs/{run}", f"runs/{run}/tasks/{task}"} <= set(shown)
    page.goto(f"{base}/runs/{run}/tasks/{task}/xcoms")
    assert json.loads(page.locator("pre").inner_text()) == HOSTILE

    for query in ("runs=0", "runs=many", "page=-1"):
        assert page.goto(f"{base}/dags/{dag}?{query}").status == 400
        expect(page.locator(".notice.bad")).to_contain_text("Give a whole number")

    page.set_viewport_size({"width": 1280, "height": 800})
    page.goto(f"{base}/pools")
    with page.expect_navigation():
        page.keyboard.type("gd")
    page.keyboard.type("/nothing")
    expect(page.get_by_text("No DAG matches")).to_be_visible()
    assert page.url.endswith("/dags?q=nothing")
    page.get_by_label("Search DAGs").fill("продажи")
    expect(page.locator("tbody tr")).to_have_count(1)
    expect(page.get_by_label("Search DAGs")).to_be_focused()
    for keys in (["Escape", "j"], ["j", "ArrowDown", "ArrowDown", "ArrowDown"]):
        for key in keys:
            page.keyboard.press(key)
        with page.expect_navigation():
            page.keyboard.press("Enter")
    expect(page.locator("#tasks .name")).to_have_text(["each[0]", "each[1]"])
    page.keyboard.press("c")
    expect(page.get_by_role("dialog")).to_contain_text("4 task instances")
    page.keyboard.press("Escape")
    expect(page.get_by_role("dialog")).to_be_hidden()

    light = page.locator("body").evaluate("body => getComputedStyle(body).backgroundColor")
    page.get_by_label("Switch between light and dark").click()
    page.reload()
    expect(page.locator("body")).not_to_have_css("background-color", light)


def test_the_charts_server_draws_graphs_and_lists_over_namespaces(make_namespace, server):
    """Its image and its account have less than `kubedag ui` has here."""
    ns, other = make_namespace(), make_namespace()
    tasks = [{"id": "a", "empty": {}}, *({"id": f"g.{each}", "empty": {}, "dependsOn": ["a"]} for each in "xy")]
    for each, pool in ((ns, "own-pool"), (other, "foreign-pool")):
        each.dag(tasks, groups=[{"id": "g"}])
        each.create(resource("Pool", pool, slots=1))
    viewer = ns.account("viewer", "kubedag-view")

    def shown(path):
        answer = server.ask(viewer, path)
        assert answer.status == 200, answer.data
        return answer.data.decode()

    folded, opened = (shown(f"/{ns.name}/dags/dag/graph?groups={each}") for each in ("folded", "open"))
    assert [each.count('class="edge"') for each in (folded, opened)] == [1, 2]
    first, second, third = map(float, re.findall(r"translate\(([\d.]+)", opened))
    group = float(re.search(r'class="group" x="([\d.]+)', opened)[1])
    assert first < group < second == third

    ns.wait(lambda: "own-pool" in shown("/-/all/pools"), "the pool to be listed")
    assert "foreign-pool" not in shown("/-/all/pools")

import json
import resource as limits

import pytest

from tests.cli.offline import called, dag, document, kubedag
from tests.support.manifests import resource

BAD = """\
apiVersion: kubedag.io/v1
kind: Dag
metadata: {name: Bad_Name}
spec:
  schedule: "0 25 * * *"
  paused: no
  params:
    country: {default: NO}
  tasks:
    - id: extract
      bash: echo one
      bash: echo {{ dss }}
      env: {AT: 22:00, ZIP: 01067}
      expand: {n: [1]}
    - id: load
      dependsOn: [extrct]
      empty: {}
"""


def findings(text, code=1):
    return json.loads(called("lint", "-", "-o", "json", text=text, code=code).stdout)["findings"]


def test_every_error_comes_with_its_line_and_field():
    assert [(each["line"], each["field"]) for each in findings(BAD)] == [
        (3, "metadata.name"),
        (5, "spec.schedule"),
        (8, "spec.params.country.default"),
        (12, "spec.tasks[0].bash"),
        (12, "spec.tasks[0].bash"),
        (13, "spec.tasks[0].env.ZIP"),
        (14, "spec.tasks[0].expand.n"),
        (16, "spec.tasks[1].dependsOn[0]"),
    ]


def test_a_folder_with_lists_and_other_kinds(tmp_path):
    items = [{"apiVersion": "other.io/v1", "kind": "Pool"}, resource("Pool", "p", slots="many")]
    (tmp_path / "list.json").write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": items}))
    (tmp_path / "values.yaml").write_text("replicas: 010\n")
    (tmp_path / "inner").mkdir()
    (tmp_path / "inner" / "dag.yml").write_text(dag())
    first, summary = called("lint", tmp_path, code=1).stdout.splitlines()
    assert first.startswith(f"{tmp_path}/list.json:1: spec.slots: ")
    assert summary == "Checked 2 resources: 1 error, 0 warnings."


def test_a_folder_is_read_without_its_virtualenv_and_what_it_ignores_and_each_file_once(tmp_path):
    for name in ("venv/pyvenv.cfg", "venv/broken.json", "templates/broken.yaml", ".git/broken.yaml"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("{{")
    (tmp_path / ".kubedagignore").write_text("templates/\r\n", "utf-8-sig")
    (tmp_path / "dag.yaml").write_text(dag())
    (tmp_path / "link.yaml").symlink_to("dag.yaml")
    assert called("lint", tmp_path, tmp_path / "dag.yaml").stdout == "Checked 1 resource: no problems.\n"


HEAD = "apiVersion: kubedag.io/v1\nkind: Dag\nmetadata: {name: dag}\n"


@pytest.mark.parametrize(
    ("spec", "said"),
    [
        ("[{tasks: []}]", "spec: this is not a map"),
        ("{schedule_interval: '@daily'}", "Use schedule."),
        ("{retries: 2}", "It goes under defaultArgs or tasks."),
        ("{defaultArgs: {start_date: 2026-01-01}}", "It goes one level up."),
        ("{params: {region: eu}}", "Write it as {default: 'eu'}."),
        ("{tasks: [{name: a}]}", "name: no such field. Use id."),
        ("{tasks: [{dependencies: [a]}]}", "Use dependsOn."),
        ("{tasks: [{bash_command: ls}]}", "Use bash."),
        ("{tasks: [{container: {image: app}}]}", "It goes one level up."),
        ("{tasks: [{resources: {}}]}", "It goes under executorConfig."),
        ("{tasks: [{python: 'sales:load'}]}", "Write it as {callable: ...}."),
        ("{tasks: [{python: {callable: sales.load}}]}", "Write it as module:function."),
    ],
)
def test_habits_from_airflow_and_argo_get_their_fix(spec, said):
    assert said in called("lint", "-", text=f"{HEAD}spec: {spec}", code=1).stdout


@pytest.mark.parametrize(
    ("script", "reasons"),
    [
        pytest.param("\n      cd /data\n      ./load", ["Misread"], id="lines-without-a-bar"),
        pytest.param("|\n      cd /data\n      ./load", [], id="with-a-bar"),
        pytest.param("./load --long\n      --line", [], id="wrapped-by-a-program"),
        pytest.param("eval {{ run_id }}", ["UnsafeValue"], id="eval"),
    ],
)
def test_a_warning_fails_only_a_strict_lint(script, reasons):
    text = f"{HEAD}spec:\n  tasks:\n  - id: a\n    bash: {script}\n"
    assert [each["reason"] for each in findings(text, code=0)] == reasons
    called("lint", "-", "--strict", text=text, code=len(reasons))


def test_other_kinds_are_checked_against_their_dag():
    text = dag(schedule="@daily", params={"size": {"type": "integer"}}) + "".join(
        document(each)
        for each in (
            resource("DagRun", "run", dag="dag", params={"size": "x"}),
            resource("Backfill", "back", **{"dag": "dag", "from": "2026-02-01", "to": "2026-01-01"}),
            resource("PodProfile", "spot", podOverride={"spec": {"nodeSelectr": {}}}),
            resource("Asset", "orders", uri="s3://orders", requests=[{}]),
        )
    )
    fields = ["spec.params.size", "spec.to", "spec.podOverride.spec.nodeSelectr", "spec.requests[0].id"]
    assert [each["field"] for each in findings(text)] == fields


def test_a_dag_needs_an_id_that_is_not_generated():
    (found,) = findings(dag().replace('"name"', '"generateName"'))
    assert found["field"] == "metadata.generateName"


def test_duplicates():
    text = dag(name="one") + dag(name="two", dagId="one") + dag(name="two")
    assert [each["reason"] for each in findings(text)] == ["DuplicateDagId", "DuplicateName"]


def test_size():
    (advice,) = findings(dag(docMd="x" * 300_000), code=0)
    (refusal,) = findings(dag(docMd="x" * 1_600_000))
    assert (advice["severity"], "--server-side" in advice["message"]) == ("warning", True)
    assert (refusal["severity"], refusal["reason"]) == ("error", "TooLarge")


def capped():
    limits.setrlimit(limits.RLIMIT_AS, (2**30, 2**30))
    limits.setrlimit(limits.RLIMIT_CPU, (30, 30))


def aliases(first, step):
    return f"a0: &a0 {first}\n" + "".join(f"a{n + 1}: &a{n + 1} {step.replace('@', f'*a{n}')}\n" for n in range(99))


@pytest.mark.parametrize(
    ("make", "said"),
    [
        pytest.param(lambda: aliases("[x]", "[@,@,@,@,@,@,@,@,@]"), "aliases written out", id="aliases"),
        pytest.param(lambda: aliases("x" * 2**20, "[@,@]"), "aliases written out", id="long-aliases"),
        pytest.param(lambda: aliases("{k: v}", "{<<: [@,@,@]}"), "aliases written out", id="merges"),
        pytest.param(lambda: aliases("[x]", "[@]"), "nested more than", id="deep-aliases"),
        pytest.param(lambda: "a: " + "[" * 10**6, "nested more than", id="deep-yaml"),
        pytest.param(lambda: '{"a":' * 10**6, "nested more than", id="deep-json"),
        pytest.param(lambda: "# x\n" * 5 * 10**6, "larger than", id="huge"),
    ],
)
def test_greedy_files_are_refused_under_a_cap(make, said, tmp_path):
    (tmp_path / "greedy.yaml").write_text(make())
    assert said in kubedag("lint", tmp_path / "greedy.yaml", code=1, preexec_fn=capped).stdout


def test_a_large_dag_fits_under_the_cap():
    chain = [{"id": f"t{n}", "bash": "true", "dependsOn": [f"t{n - 1}"] if n else []} for n in range(10_000)]
    assert "0 errors, 1 warning" in kubedag("lint", "-", text=dag(*chain), preexec_fn=capped).stdout


@pytest.mark.parametrize(
    ("other", "delta", "warned"),
    [("0 5 * * *", {}, True), ("0 5 * * *", {"executionDelta": "1h"}, False), ("0 6 1 1 *", {}, False)],
)
def test_a_wait_that_the_other_schedule_never_meets(other, delta, warned):
    waiter = {"id": "w", "waitFor": {"task": {"dag": "other", **delta}}}
    found = findings(dag(waiter, schedule="0 6 * * *") + dag(name="other", schedule=other), code=0)
    assert [each["field"] for each in found] == ["spec.tasks[0].waitFor.task"] * warned

"""What a DAG's file may not say, and where that is reported."""

import subprocess
import sys

import pytest

import kubedag
from kubedag import DAG, get_current_context, sdk, task
from kubedag.exceptions import DefinitionError
from kubedag.operators import EmptyOperator
from tests.sdk.authoring import checked, specs, written

BEFORE = """
@task
def one(value=1):
    return value
class Mine(BaseOperator):
    def __init__(self, value=None, **kwargs):
        super().__init__(**kwargs)
        self.value = value
    def execute(self, context): ...
with DAG("flow", user_defined_macros={"now": datetime.now}) as flow:
    a, b = EmptyOperator(task_id="a"), EmptyOperator(task_id="b")
    a >> b
"""
MISTAKES = {
    "argument": (
        'BashOperator(task_id="c", bash_command="x", retrys=1)',
        'no argument "retrys". Did you mean "retries"?',
    ),
    "argument-of-subclass": ('Mine(task_id="c", valeu=1)', 'Mine takes no argument "valeu". Did you mean "value"?'),
    "argument-of-decorator": ("task(pool_slot=2)(print)", '@task takes no argument "pool_slot"'),
    "argument-of-dag": ('DAG("other", schedul="@daily")', 'Did you mean "schedule"?'),
    "argument-of-function": ("one(valeu=2)", "one(): got an unexpected keyword argument 'valeu'"),
    "missing-argument": ("task(lambda rows: 1, task_id='c')()", 'needs the argument "rows"'),
    "default-args": ('with DAG("o", default_args={"retrys": 1}): one()', 'default_args takes no argument "retrys"'),
    "executor-config": ("one.override(executor_config={'pod_overide': {}})()", 'Did you mean "pod_override"?'),
    "pod-field": ("one.override(executor_config={'pod_override': {'spec': {'nodeSelectr': {}}}})()", "nodeSelector"),
    "duplicate": ('EmptyOperator(task_id="a")', 'already has "a", from line 11'),
    "bad-id": ('EmptyOperator(task_id="a b")', "is not an id"),
    "cycle": ("b >> a", "is a cycle"),
    "chain": ("chain([a, b], [one()])", "these have 2 and 1 tasks"),
    "uncalled": ("a >> one", "Call it first"),
    "move": ('DAG("other").add_task(a)', 'cannot move to "other"'),
    "value": ("one(object())", "argument 1 cannot travel in a manifest: it holds a object"),
    "not-unicode": ("one(chr(0xD800))", "surrogates not allowed"),
    "iterated": ("list(one())", "has no value until the DAG runs"),
    "untemplated": ('Mine(task_id="c", value=one())', '"value" is given a value of the run'),
    "no-work": ('BaseOperator(task_id="c")', "has no work to do"),
    "scalar-map": ("one.expand(value=3)", "cannot be mapped over"),
    "rule": ('EmptyOperator(task_id="c", trigger_rule="all_dne")', 'task "c", triggerRule: '),
    "template": ('BashOperator(task_id="c", bash_command="echo {{ dss }}")', '"dss" is undefined'),
    "template-file": ('BashOperator(task_id="c", bash_command="gone.sh")', 'there is no template "gone.sh"'),
    "macro-without-python": ('KubernetesPodOperator(task_id="c", image="x", cmds=["{{ now() }}"])', "in a @task"),
    "smart": ('PythonSensor(task_id="c", python_callable=print, mode="smart")', "a smart sensor is shared"),
    "unnamed-zone": (
        'with DAG("o", start_date=datetime(2026, 1, 1, tzinfo=__import__("dateutil.tz").tz.gettz("CET"))): one()',
        "zone has no name",
    ),
    "schedule": ('with DAG("other", schedule="61 * * * *"): one()', "spec.schedule"),
    "exception": ("1 / 0", "ZeroDivisionError"),
    "syntax": ("a >>", "SyntaxError"),
    "airflow": ("import airflow", "Write kubedag in its place"),
    "unknown-operator": ("from kubedag.providers.ssh.operators.ssh import SSHOperator", "kubedag has no SSHOperator"),
}


@pytest.mark.parametrize(("line", "said"), MISTAKES.values(), ids=MISTAKES)
def test_a_mistake_is_an_error_at_its_line(tmp_path, line, said):
    path = written(tmp_path, f"{BEFORE}    {line}\n")
    [error] = [str(each) for each in checked(path)[1] if each.severity == "error"]
    assert error.startswith(f"{path}:13: ")
    assert said in error


def test_nothing_is_dropped_in_silence(tmp_path):
    path = written(
        tmp_path,
        """
        with DAG("flow", default_view="grid"):
            EmptyOperator(task_id="a", queue="big", sla=timedelta(hours=1))
        EmptyOperator(task_id="stray")
        DAG("unkept")
        with DAG("pod"): KubernetesPodOperator(task_id="a", image="i", cmds=["$(A)", "$(date)"], env_vars={"A": "1"})
        """,
    )
    assert [(each.line, each.severity, each.problem.message.partition(". ")[0]) for each in checked(path)[1]] == [
        (2, "warning", "default_view has no effect here"),
        (3, "warning", "queue has no effect here"),
        (3, "warning", "sla without email or sla_miss_callback has no effect here"),
        (4, "error", 'the task "stray" is in no DAG'),
        (5, "warning", 'the DAG "unkept" is left out'),
        (6, "warning", "$(A), which Kubernetes expands only in a pod_override, has no effect here"),
    ]


def test_a_folder_is_searched_as_airflow_does(tmp_path):
    for name in ("a.py", "team/b.py", "old/c.py", "d_draft.py", "keep_draft.py", ".hidden/e.py"):
        written(tmp_path, f'\nwith DAG("{name.rpartition("/")[2][:-3]}"): EmptyOperator(task_id="t")', name)
    written(tmp_path, "\nimport a\nwith DAG('unlisted', auto_register=False): pass", "imports_a.py")
    (tmp_path / "script.py").write_text("from kubedag import get_current_context\nraise SystemExit")
    (tmp_path / ".airflowignore").write_text("old/  # retired\n*_draft.py\n!keep_*\n")
    found, findings = checked(tmp_path)
    assert ([each.dag_id for each in found], findings) == (["a", "keep_draft", "b"], [])


def test_each_dag_ships_its_own_helpers(tmp_path):
    for team in ("x", "y"):
        written(tmp_path, "\nimport util\nwith DAG(util.NAME): task(print)()", f"{team}/flow.py")
        (tmp_path / team / "util.py").write_text(f"NAME = {team!r}\ndef later():\n    from shared import deep\n")
    (tmp_path / "shared").mkdir()
    for name in ("__init__", "deep", "unused"):
        (tmp_path / "shared" / f"{name}.py").write_text("")
    shipped = {name: list(spec["files"]) for name, spec in specs(tmp_path).items()}
    assert shipped == {
        team: ["shared/__init__.py", "shared/deep.py", f"{team}/flow.py", f"{team}/util.py"] for team in "xy"
    }


def test_an_edge_needs_a_dag_and_only_one():
    with pytest.raises(DefinitionError, match="neither"):
        EmptyOperator(task_id="a") >> EmptyOperator(task_id="b")
    with pytest.raises(DefinitionError, match="cannot move"):
        EmptyOperator(task_id="a", dag=DAG("x")) >> EmptyOperator(task_id="b", dag=DAG("y"))


def test_outside_a_task_there_is_the_function_and_no_context():
    assert task(lambda: 3).function() == 3
    with pytest.raises(RuntimeError, match="only inside a running task"):
        get_current_context()


def test_every_exported_name_exists():
    assert all(getattr(kubedag, name) is getattr(sdk, name) for name in kubedag.__all__)
    assert not hasattr(kubedag, "scope")


def test_a_task_that_needs_no_sdk_does_not_load_it():
    source = "import sys; from kubedag import Variable, hooks; sys.exit('kubedag.sdk' in sys.modules)"
    subprocess.run([sys.executable, "-c", source], check=True)


def test_a_type_checker_knows_the_arguments(tmp_path):
    (tmp_path / "flow.py").write_text(
        "from kubedag import DAG, task\n"
        "from kubedag.operators import BashOperator\n"
        "@task(retries=2)\n"
        "def one() -> int: return 1\n"
        "with DAG('flow', catchup=True):\n"
        "    one() >> [BashOperator(task_id='a', bash_command='true', pool='p')]\n"
        "    BashOperator(task_id='b', bash_command='true', retrys=1)\n"
    )
    command = [sys.executable, "-m", "mypy", "--follow-imports=silent", tmp_path / "flow.py"]
    errors = [
        line for line in subprocess.run(command, capture_output=True, text=True).stdout.splitlines() if "error:" in line
    ]
    assert len(errors) == 1
    assert 'flow.py:7: error: Unexpected keyword argument "retrys"' in errors[0]

"""A default never stands in for a Variable that is in the Secret."""

from tests.support.manifests import returned

ASKS = "from kubedag import Variable\ndef main(name):\n    return Variable.get(name, 'default')[:3]"


def test_only_a_declared_variable_that_is_absent_takes_its_default(ns):
    def function(id, name, **more):
        return {"id": id, "python": {"callable": "job:main", "args": [name]}, **more}

    def template(name):
        script = f"echo {{{{ var.value.get('{name}', 'default') }}}}"
        return {"id": f"template_{name}", "bash": script, "variables": [name]}

    ns.kubedag("variables", "set", "login", "--secret", input="hunter22")
    tasks = [function("undeclared", "login"), template("login"), template("absent")]
    tasks += [function(name, name, variables=[name]) for name in ("login", "absent")]
    run = ns.run(tasks, files={"job.py": ASKS})
    assert [returned(run, each) for each in ("login", "absent", "template_absent")] == ["hun", "def", "default"]
    entries = run["status"]["tasks"]
    assert "Add variables: [login]" in entries["undeclared"]["message"]
    assert entries["template_login"]["reason"] == "VariableInSecret"
    assert 'the Variable "login" is in the Secret' in entries["template_login"]["message"]

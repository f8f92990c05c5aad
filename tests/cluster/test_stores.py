"""`kubedag variables` in scripts."""

import json

from tests.cli.offline import called, called_in


def test_a_file_from_windows_is_stored_as_its_text_and_answers_are_json(ns):
    where = ("--kubeconfig", ns.kubeconfig, "-n", ns.name, "-o", "json")
    said = called("variables", "set", "region", *where, text="\ufeffnorth\r\n").stdout
    assert json.loads(said) == {"name": "region", "secret": False, "result": "set"}
    assert ns.get("ConfigMap", "kubedag-variables")["data"] == {"region": "north"}
    assert json.loads(called_in(ns, "variables", "delete", "region", "-o", "json").stdout)["result"] == "deleted"

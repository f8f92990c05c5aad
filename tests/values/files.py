"""A DAG whose tasks, one of each kind, return the hashes of its data files."""

import hashlib
import random

from tests.sdk.authoring import written

FILES = {
    "data/windows.csv": b"\xef\xbb\xbfa,b\r\n1,'2'\r\n",
    "data/mac.txt": b"a\rb\r",
    "data/breaks.txt": " a\x85b\u2028c \n\t$(id) $$ %s \\n {{ ds }}\n\n".encode(),
    "data/latin.csv": "né,größe\n".encode("latin-1"),
    "data/wide.txt": "-a".encode("utf-16"),
    "data/every.bin": b"-" + bytes(range(256)) + b"\x001\n\n",
    "data/large.bin": random.Random(0).randbytes(40_000),
    "data/empty": b"",
}
HASHES = " ".join(hashlib.sha256(data).hexdigest()[:16] for data in FILES.values())
SOURCE = """
    import hashlib, json, pathlib
    HERE = pathlib.Path(__file__).parent
    NAMES = json.loads((HERE / "conf/names.json").read_bytes())
    SCRIPT = "echo $(cd $KUBEDAG_FILES; sha256sum %s | cut -c1-16)" % " ".join(NAMES)
    @task
    def python():
        return " ".join(hashlib.sha256((HERE / name).read_bytes()).hexdigest()[:16] for name in NAMES)
    USER = {"pod_override": {"spec": {"securityContext": {"runAsUser": 65532}}}}
    with DAG("files", files=["data/*", "run.sh"], default_args={"executor_config": USER}):
        python()
        BashOperator(task_id="bash", bash_command="./run.sh && " + SCRIPT)
        BashOperator(task_id="sh", bash_command=SCRIPT, image="local/busybox:1")
        LINE = 'echo "\\\\"$(%s)\\\\"" > $KUBEDAG_XCOM_PATH' % SCRIPT
        KubernetesPodOperator(task_id="container", image="local/busybox:1", cmds=["sh", "-c", LINE], do_xcom_push=True)
"""
TASKS = ("python", "bash", "sh", "container")


def dag_file(folder):
    others = {"conf/names.json": str(list(FILES)).replace("'", '"').encode(), "run.sh": b"#!/bin/sh\r\ntrue\r\n"}
    for name, data in (FILES | others).items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(data)
    return written(folder, SOURCE)

# The text of `python3 -c`. Where the image lacks the runtime, its sources come in the environment.
import os
import sys

if "KUBEDAG_RUNTIME" in os.environ:
    import binascii
    import hashlib
    import json
    import zlib
    from importlib.machinery import ModuleSpec

    packed = os.environ.pop("KUBEDAG_RUNTIME").encode()
    if hashlib.sha256(packed).hexdigest() != os.environ["KUBEDAG_RUNTIME_SHA256"]:
        sys.exit("kubedag: the ConfigMap that holds the runtime was changed. Delete it, and clear the task.")
    sources = json.loads(zlib.decompress(binascii.a2b_base64(packed)))

    class Shipped:
        def find_spec(self, name: str, *_: object) -> object:
            if name == "multiprocessing.spawn":  # its processes start afresh, with our sys.path
                from kubedag.runtime.inputs import unpack

                files = {each + ("" if each.count(".") > 1 else ".__init__"): text for each, text in sources.items()}
                sys.path.insert(0, unpack({each.replace(".", "/") + ".py": text for each, text in files.items()}))
            return ModuleSpec(name, self, is_package=name.count(".") < 2) if name in sources else None  # type: ignore[arg-type]

        def create_module(self, spec: object) -> None:
            return None

        def exec_module(self, module: "type") -> None:
            exec(compile(sources[module.__name__], f"<{module.__name__}>", "exec"), vars(module))  # type: ignore[arg-type]

    sys.meta_path.insert(0, Shipped())  # type: ignore[arg-type]

from kubedag.runtime.main import main

main(sys.argv[1:])

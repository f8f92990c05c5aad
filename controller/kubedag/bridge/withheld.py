"""Tells a Variable that a pod was not given from one that does not exist. Only the second may take its default.

A pod cannot list a Secret's keys without getting its values, so the import lists them in the ConfigMap.
"""

from __future__ import annotations

import re
from collections.abc import Mapping

from kubedag.runtime.errors import Refusal
from kubedag.runtime.lookup import SECRET_NAMES

CREDENTIAL = re.compile(r"(?i)passw|passphrase|secret|token|credential|(api|access|private)[_.-]?key")
"""For those that were added since."""


class Withheld(BaseException):
    """Not an Exception, which Airflow would take for a miss."""

    def __init__(self, name: str) -> None:
        message = (
            f'the Variable "{name}" may be in the Secret, of which this task gets only what it names. '
            f"Add variables: [{name}] to it. Its default then applies if there is no such Variable."
        )
        self.refusal = Refusal("VariableNotFound", message)


def may_be_secret(name: str, public: Mapping[str, str]) -> bool:
    return name not in public and (bool(CREDENTIAL.search(name)) or name in public.get(SECRET_NAMES, "").split())

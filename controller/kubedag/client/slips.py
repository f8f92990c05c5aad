"""Which of YAML's silent changes matter: `paused: yes` means what it says, and `country: NO` does not."""

import re
from collections.abc import Iterator
from typing import Any, get_args

from pydantic import BaseModel

from kubedag.client.manifests import Finding, Manifest, Severity
from kubedag.model.kinds import OURS
from kubedag.model.problems import Path, Problem

_SPECS = {kind.name: kind.spec for kind in OURS}


def findings(manifest: Manifest) -> Iterator[Finding]:
    depth = len(manifest.root)
    for slip in manifest.document.slips:
        path = slip.path[depth:]
        if slip.path[:depth] != manifest.root or path[:1] == ("status",):
            continue
        severity: Severity = "warning" if slip.may_be_meant else "error"
        if slip.text is not None:
            if _takes_no_text(manifest.kind, path) or path[-1:] in (("mode",), ("defaultMode",)):
                continue
            # A pod's fields have types of their own, and 1.0 is as a rule the number.
            if "podOverride" in path or ("env" not in path and re.fullmatch(r"-?[0-9]+\.0", slip.text)):
                severity = "warning"
        reason = "Misread" if slip.text is not None or slip.may_be_meant else "InvalidKey"
        yield Finding(manifest.file, slip.line, Problem(path, slip.message, reason), severity)


def _takes_no_text(kind: str, path: Path) -> bool:
    types: list[Any] = [_SPECS.get(kind)] if path[:1] == ("spec",) else []
    for part in (each for each in path[1:] if isinstance(each, str)):
        models = [each for each in types if isinstance(each, type) and issubclass(each, BaseModel)]
        fields = (field for model in models for field in model.model_fields.values() if field.alias == part)
        types = [leaf for field in fields for leaf in _leaves(field.annotation)]
    return any(each in (bool, int) for each in types) and str not in types


def _leaves(annotation: Any) -> list[Any]:
    return [leaf for each in get_args(annotation) for leaf in _leaves(each)] or [annotation]

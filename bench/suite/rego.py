"""The same Rego in celgate, as Gatekeeper's template, and in OPA's server."""

import json
import re
from pathlib import Path
from typing import Iterator

from . import servers, webhook
from .programs import Programs
from .report import Row
from .workload import REGO, REVIEW, require_agreement


def write_template(file: Path) -> Path:
    """The rules stay as they are. Only the Pod's place in the input differs, and the name of the result."""
    rego = re.sub(r"pod := .*?else := input", "pod := input.review.object", REGO.read_text(), flags=re.DOTALL)
    rego += 'violation contains {"msg": message} if some message in deny\n'
    code = [{"engine": "Rego", "source": {"version": "v1", "rego": rego}}]
    template = {
        "apiVersion": "templates.gatekeeper.sh/v1", "kind": "ConstraintTemplate", "metadata": {"name": "rules"},
        "spec": {"crd": {"spec": {"names": {"kind": "Rules"}}},
                 "targets": [{"target": "admission.k8s.gatekeeper.sh", "code": code}]},
    }
    constraint = {
        "apiVersion": "constraints.gatekeeper.sh/v1beta1", "kind": "Rules", "metadata": {"name": "pods"},
        "spec": {"match": {"kinds": [{"apiGroups": [""], "kinds": ["Pod"]}]}},
    }
    file.write_text(f"{json.dumps(template)}\n---\n{json.dumps(constraint)}\n")
    return file


def served(programs: Programs, folder: Path) -> Iterator[Row]:
    """The twelve rules in Rego, in plain HTTP, beside OPA's server with the same Rego"""
    with (servers.celgate(programs, folder, None, write_template(folder / "template.yaml")) as celgate,
          servers.opa(folder, None) as opa):
        require_agreement({"celgate": celgate.findings, "OPA": opa.findings})
        ours, theirs = webhook.medians(REVIEW, celgate, opa)
        yield Row("Rego: throughput", "requests/s", ours.rate, "OPA", theirs.rate, better_by=2)
        yield Row("Rego: p99", "ms", ours.p99, "OPA", theirs.p99)
        yield from webhook.rows("Rego, denied", *webhook.medians(webhook.denials(folder), celgate, opa))

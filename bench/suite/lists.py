"""Rules that go through 20,000 stored Ingresses for a clash, beside the last release."""

import json
from pathlib import Path
from typing import Iterator

from . import mixed, servers, webhook
from .programs import RELEASE, Broken, Programs
from .report import Row
from .servers import Server
from .workload import Json, write_json

STORED = 20_000
OTHERS = "resource.List('networking.k8s.io/v1', 'ingresses', '').items"
IS_ELSEWHERE = "other.metadata.namespace != object.metadata.namespace"
CLASHES = {
    "names": f"other.metadata.name == object.metadata.name && {IS_ELSEWHERE}",
    "hosts": f"{IS_ELSEWHERE} && other.spec.rules.exists(rule, object.spec.rules.exists(own, own.host == rule.host))",
}


def ingress(name: str, namespace: str) -> Json:
    backend = {"service": {"name": name, "port": {"number": 80}}}
    rule = {"host": f"{name}.example.com", "http": {"paths": [{"path": "/", "pathType": "Prefix", "backend": backend}]}}
    metadata = {"name": name, "namespace": namespace, "labels": {"app.kubernetes.io/name": name}}
    return {"apiVersion": "networking.k8s.io/v1", "kind": "Ingress", "metadata": metadata,
            "spec": {"ingressClassName": "nginx", "rules": [rule]}}


def creating(name: str) -> Json:
    return mixed.creating("networking.k8s.io/v1", "Ingress", "ingresses", **{
        key: ingress(name, "default")[key] for key in ("metadata", "spec")}).review


def require_verdicts(server: Server) -> None:
    for name, is_allowed in (("checkout", True), (f"web-{STORED - 1}", False)):
        answer = server.answer(creating(name))
        if json.loads(answer)["response"]["allowed"] != is_allowed or ("it is taken" in answer) == is_allowed:
            raise Broken(f"the answer for {name} is not the expected one: {answer}")


def clashes(programs: Programs, folder: Path) -> Iterator[Row]:
    """Rules that list 20,000 objects for a clash of names or hosts, beside the last release"""
    stored = [ingress(f"web-{index}", f"team-{index % 500}") for index in range(STORED)]
    state = ("--state", mixed.write_documents(folder / "state.yaml", stored))
    body = write_json(folder / "review.json", creating("checkout"))
    for what, clash in CLASHES.items():
        validation = {"expression": f"!{OTHERS}.exists(other, {clash})", "message": "it is taken"}
        policy = mixed.own_policy(what, "ingresses", validation, group="networking.k8s.io")
        file = mixed.write_documents(folder / "policy.yaml", [policy])
        with (servers.celgate(programs, folder, None, file, more=state) as current,
              servers.celgate(programs, folder, None, file, more=state, is_released=True) as released):
            for server in (current, released):
                require_verdicts(server)
            ours, theirs = (load.microseconds / 1000 for load in webhook.medians(body, current, released))
        yield Row(f"20,000 objects, a clash of {what}: CPU time", "ms", ours, RELEASE, theirs, better_by=5)

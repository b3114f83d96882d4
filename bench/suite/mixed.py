"""A workload like a real cluster's: policies of every format, several kinds, and few denials."""

import json
import re
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Iterator, NamedTuple

from . import rego, servers, webhook, workload
from .programs import BENCH, Argument, Broken, Programs
from .report import Row, progress
from .servers import Server
from .workload import CLUSTER_POLICIES, POLICIES, Json

STORED_INGRESSES = 200
SMALL = "two small policies"
UNIQUE_HOSTS = BENCH.parent / "policies/best-practices/unique-ingress-hosts/policy.yaml"
VALIDATE, MUTATE = "/validate", "/mutate"


class Request(NamedTuple):
    path: str
    review: Json
    is_allowed: bool = True


def creating(api_version: str, kind: str, plural: str, **fields: Json) -> Request:
    review = workload.breaking().review
    request, (group, _, version) = review["request"], api_version.rpartition("/")
    request["kind"] = request["requestKind"] = {"group": group, "version": version, "kind": kind}
    request["resource"] = request["requestResource"] = {"group": group, "version": version, "resource": plural}
    request["object"] = {"apiVersion": api_version, "kind": kind, "metadata": request["object"]["metadata"], **fields}
    return Request(VALIDATE, review)


def requests() -> list[Request]:
    """Twenty, of which one is denied. Each Pod is sent to be mutated and to be validated."""
    allowed = workload.breaking()
    labels = allowed.pod["metadata"]["labels"]
    template = {"metadata": {"labels": labels}, "spec": allowed.pod["spec"]}
    deployment = {"replicas": 2, "selector": {"matchLabels": labels}, "template": template}
    return [
        *[Request(MUTATE, allowed.review)] * 6,
        *[Request(VALIDATE, allowed.review)] * 5,
        Request(VALIDATE, workload.denied_case().review, is_allowed=False),
        *[creating("apps/v1", "Deployment", "deployments", spec=deployment)] * 3,
        *[creating("v1", "Service", "services", spec={"type": "ClusterIP", "ports": [{"port": 80}]})] * 2,
        *[creating("v1", "ConfigMap", "configmaps", data={"mode": "fast"})] * 2,
        creating("networking.k8s.io/v1", "Ingress", "ingresses", spec={"rules": [{"host": "shop.example.com"}]}),
    ]


def write_documents(file: Path, documents: list[Json]) -> Path:
    file.write_text("".join(f"---\n{json.dumps(document)}\n" for document in documents))
    return file


def own_policy(name: str, resource: str, validation: Json, group: str = "") -> Json:
    rule = {"apiGroups": [group], "apiVersions": ["v1"], "operations": ["CREATE", "UPDATE"], "resources": [resource]}
    return {"apiVersion": "celgate.dev/v1", "kind": "ValidatingPolicy", "metadata": {"name": name},
            "spec": {"matchConstraints": {"resourceRules": [rule]}, "validations": [validation]}}


def renamed(policies: str, prefix: str) -> str:
    return re.sub(r"(?m)^(  (name|policyName): )", rf"\1{prefix}-", policies)


class Group(NamedTuple):
    files: list[Path] = []
    packs: list[str] = []
    state: list[Path] = []

    @property
    def options(self) -> list[Argument]:
        flags = zip(("-p", "--pack", "--state"), self)
        return [part for flag, values in flags for value in values for part in (flag, value)]


def groups(folder: Path) -> dict[str, Group]:
    """All policies but the plugin's, which needs a build."""
    def saved(name: str, text: str) -> list[Path]:
        (folder / name).write_text(text)
        return [folder / name]

    kyverno = "---\n".join(POLICIES.read_text().split("---\n")[::2])
    kyverno = kyverno.replace("admissionregistration.k8s.io", "policies.kyverno.io").replace("Admission", "")
    # A mirror's images and the sidecar would break the rules.
    mutations = [policy for policy in (BENCH / "mutations.yaml").read_text().split("---\n")
                 if not re.search("metadata: {name: (mirror|sidecar)}", policy)]
    ingresses = [{"apiVersion": "networking.k8s.io/v1", "kind": "Ingress",
                  "metadata": {"name": "web", "namespace": f"team-{index}"},
                  "spec": {"rules": [{"host": f"team-{index}.example.com"}]}} for index in range(STORED_INGRESSES)]
    return {
        SMALL: Group([write_documents(folder / "others.yaml", [
            own_policy("no-node-ports", "services", {"expression": "object.spec.type != 'NodePort'"}),
            own_policy("no-passwords", "configmaps", {"expression": "!object.?data.?password.hasValue()"}),
        ])]),
        "12 ValidatingAdmissionPolicies": Group(saved("kubernetes.yaml", renamed(POLICIES.read_text(), "kubernetes"))),
        "12 of Kyverno's ValidatingPolicies": Group(saved("kyverno.yaml", renamed(kyverno, "kyverno"))),
        "12 ClusterPolicies": Group([CLUSTER_POLICIES]),
        "a Rego template with 12 rules": Group([rego.write_template(folder / "template.yaml")]),
        "the 12 of pod-security/baseline": Group(packs=["pod-security/baseline"]),
        "7 mutations": Group(saved("mutations.yaml", "---\n".join(mutations)), ["secure-defaults"]),
        "a lookup": Group([UNIQUE_HOSTS], state=[write_documents(folder / "ingresses.yaml", ingresses)]),
    }


def plugin(programs: Programs, folder: Path) -> Group:
    check = {"name": "guest", "check": "typed", "settings": {"registry": "registry.example.com/"}}
    return Group([write_documents(folder / "plugin.yaml", [
        {"apiVersion": "celgate.dev/v1", "kind": "Plugin", "metadata": {"name": "guest"},
         "spec": {"source": str(programs.guest)}},
        own_policy("plugin", "pods", {"plugin": check}),
    ])])


def require_verdicts(server: Server) -> None:
    for path, review, is_allowed in requests():
        response = json.loads(server.answer(review, path))["response"]
        if response["allowed"] != is_allowed or ("patch" in response) != (path == MUTATE):
            raise Broken(f"the answer at {path} is not the expected one: {response}")
    progress(f"the expected answers to {len(requests())} requests")


def cluster(programs: Programs, folder: Path) -> Iterator[Row]:
    """Policies of every format under a mix of requests, each format's share, and the journal's overhead"""
    body = folder / "requests.txt"
    body.write_text("".join(f"{it.path} {json.dumps(it.review, separators=(',', ':'))}\n" for it in requests()))
    options = groups(folder) | {"a plugin": plugin(programs, folder)}
    [others] = options.pop(SMALL).files
    everything = [option for group in options.values() for option in group.options]
    with ExitStack() as stack:
        def serving(*more: Argument) -> Server:
            return stack.enter_context(servers.celgate(programs, folder, None, others, more=more))

        whole, floor = serving(*everything), serving()
        recording = serving(*everything, "--journal", folder / "journal")
        for server in (whole, recording):
            require_verdicts(server)
        each = (serving(*group.options) for group in options.values())
        ours, least, recorded, *alone = webhook.medians(body, whole, floor, recording, *each)
        row = partial(Row, peer=SMALL, is_overhead=True)
        yield row("Mixed: throughput", "requests/s", ours.rate, theirs=least.rate)
        yield row("Mixed: p99", "ms", ours.p99, theirs=least.p99)
        yield row("Mixed: peak memory", "MB", whole.megabytes("VmHWM"), theirs=floor.megabytes("VmHWM"))
        yield row("Mixed: CPU time", "µs", ours.microseconds, theirs=least.microseconds)
        for name, load in zip(options, alone):
            yield row(f"Mixed, only {name}: CPU time", "µs", load.microseconds, theirs=least.microseconds)
        yield Row("Mixed, with a journal: CPU time", "µs", recorded.microseconds, "without", ours.microseconds,
                  is_overhead=True)

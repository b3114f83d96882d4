"""The fixed workload, and the failing and larger inputs that are made from it."""

import json
import re
from pathlib import Path
from typing import Any, Callable, NamedTuple

from .programs import BENCH, Broken
from .report import progress

Json = dict[str, Any]

POLICIES, REGO = BENCH / "policies.yaml", BENCH / "policies.rego"
CLUSTER_POLICIES = BENCH / "cluster-policies.yaml"
REVIEW, POD = BENCH / "review.json", BENCH / "pod.yaml"
MESSAGES = re.findall(r"message: (.*)", POLICIES.read_text())
PODS_PER_FILE = 100

APP = ("spec", "containers", 0)
SECURITY = (*APP, "securityContext")
# A field and a value that break each rule, in the order of the rules.
BREACHES: list[tuple[tuple[str | int, ...], Any]] = [
    ((*SECURITY, "privileged"), True),
    (("spec", "hostIPC"), True),
    (("spec", "volumes", 1), {"name": "tmp", "hostPath": {"path": "/"}}),
    ((*APP, "ports", 1, "hostPort"), 9090),
    ((*SECURITY, "capabilities", "add"), ["CHOWN", "NET_ADMIN"]),
    (("spec", "initContainers", 0, "securityContext", "capabilities", "drop"), ["KILL"]),
    ((*SECURITY, "allowPrivilegeEscalation"), True),
    ((*SECURITY, "runAsNonRoot"), False),
    (("spec", "securityContext", "seccompProfile", "type"), "Unconfined"),
    ((*APP, "image"), "registry.example.com/shop/checkout:latest"),
    (("metadata", "labels", "team"), "Payments"),
    ((*APP, "resources", "limits", "memory"), "3Gi"),
]


class Case(NamedTuple):
    review: Json
    broken: set[str]

    @property
    def pod(self) -> Json:
        return self.review["request"]["object"]


def breaking(*rules: int) -> Case:
    case = Case(json.loads(REVIEW.read_text()), {MESSAGES[rule] for rule in rules})
    for (*way, last), value in (BREACHES[rule] for rule in rules):
        parent: Any = case.pod
        for step in way:
            parent = parent[step]
        parent[last] = value
    # The API server refuses a privileged container that forbids escalation, before any rule sees it.
    security = case.pod["spec"]["containers"][0]["securityContext"]
    if security.get("privileged") and not security["allowPrivilegeEscalation"]:
        security["allowPrivilegeEscalation"] = True
        case.broken.add(MESSAGES[6])
    return case


def cases() -> list[Case]:
    """One that passes, one for each rule, and one that breaks them all."""
    rules = range(len(MESSAGES))
    return [breaking(), *map(breaking, rules), breaking(*rules)]


def denied_case() -> Case:
    """The usual denial: one container's image is not pinned."""
    return breaking(9)


def messages_in(text: str) -> set[str]:
    return {message for message in MESSAGES if message in text}


def findings_of_answer(answer: str) -> set[str]:
    response = json.loads(answer)["response"]
    found = messages_in(response.get("status", {}).get("message", ""))
    if response["allowed"] == bool(found):
        raise Broken(f"the verdict does not fit the findings: {answer}")
    return found


def require_agreement(sides: dict[str, Callable[[Case], set[str]]], among: list[Case] | None = None) -> None:
    """Each side must find exactly the rules that each case breaks."""
    among = among or cases()
    for case in among:
        for name, judge in sides.items():
            if (found := judge(case)) != case.broken:
                raise Broken(f"{name} finds {sorted(found)}, but the input breaks {sorted(case.broken)}")
    progress(f"the same findings on {len(among)} inputs: {'; '.join(sides)}")


def write_json(file: Path, value: Json) -> Path:
    file.write_text(json.dumps(value, separators=(",", ":")))
    return file


def write_pods(folder: Path, files: int) -> Path:
    folder.mkdir()
    pod = POD.read_text().split("\n", 1)[1]
    for file in range(files):
        pods = (pod.replace("name: checkout", f"name: checkout-{file}-{index}", 1) for index in range(PODS_PER_FILE))
        (folder / f"pods-{file}.yaml").write_text("---\n".join(pods))
    return folder


def write_policies(file: Path, count: int, alter: Callable[[str, int], str] = lambda text, _: text) -> Path:
    """The twelve, and then renamed copies of them, each with its binding and changed by `alter`."""
    documents = POLICIES.read_text().split("---\n")
    pairs = ["---\n".join(pair) for pair in zip(documents[::2], documents[1::2])]

    def copy(index: int) -> str:
        return alter(re.sub(r"(?m)^(  (name|policyName): .*)", rf"\1-{index}", pairs[index % len(pairs)]), index)

    file.write_text("---\n".join([*pairs, *map(copy, range(len(pairs), count))]))
    return file


def for_another_resource(policy: str, index: int) -> str:
    return policy.replace("- ''\n", "- example.com\n").replace("- pods\n", f"- widgets{index % 100}\n")


def for_another_namespace(policy: str, index: int) -> str:
    selector = {"matchLabels": {"kubernetes.io/metadata.name": f"tenant-{index // 12}"}}
    return f"{policy}  matchResources: {json.dumps({'namespaceSelector': selector})}\n"


def for_another_label(policy: str, index: int) -> str:
    selector = {"matchLabels": {"team": f"team-{index // 12}"}}
    return f"{policy}  matchResources: {json.dumps({'objectSelector': selector})}\n"

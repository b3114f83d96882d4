"""Dry-run creations of the Pod, timed by a real kube-apiserver. The median round's mean counts.

Each side guards a namespace of its own, so that they can take turns with nothing reconfigured.
"""

import base64
import contextlib
import http.client
import json
import re
import ssl
import subprocess
import time
from functools import partial
from pathlib import Path
from statistics import median
from typing import Iterator

from . import servers, workload
from .programs import ROOT, Broken, Programs, in_turns
from .report import Row, progress
from .workload import POLICIES, Case, Json, messages_in

ROUNDS, CREATIONS = 9, 100
SETTLING_SECONDS = 60
REGISTRATION = "/apis/admissionregistration.k8s.io/v1"
METRIC = "apiserver_admission_controller_admission_duration_seconds"
IN_PROCESS, NO_RULES = "in-process", "no-rules"


class Api:
    def __init__(self, kubeconfig: Path) -> None:
        config = json.loads(kubeconfig.read_text())
        cluster, self.token = config["clusters"][0]["cluster"], config["users"][0]["user"]["token"]
        trust = ssl.create_default_context(cafile=cluster["certificate-authority"])
        self.connection = http.client.HTTPSConnection(cluster["server"].removeprefix("https://"), context=trust)

    def send(self, method: str, path: str, body: str | None = None, form: str = "json") -> tuple[bool, str]:
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": f"application/{form}"}
        self.connection.request(method, path, body, headers)
        response = self.connection.getresponse()
        return response.status < 300, response.read().decode()

    def create(self, path: str, body: str, form: str = "json") -> None:
        is_created, answer = self.send("POST", path, body, form)
        if not is_created:
            raise Broken(f"the API server refused {path}: {answer}")

    def findings(self, namespace: str, case: Case) -> set[str]:
        metadata = {"name": "checkout", "labels": case.pod["metadata"]["labels"]}
        pod = json.dumps(case.pod | {"metadata": metadata})
        is_created, answer = self.send("POST", dry_run_in(namespace), pod)
        return set() if is_created else messages_in(answer) or {answer}

    def totals(self, plugin: str) -> list[float]:
        """The seconds and the number of the creations that an admission plugin has validated."""
        _, metrics = self.send("GET", "/metrics")
        labels = f'{{name="{plugin}",operation="CREATE",rejected="false",type="validate"}}'
        return [float(re.findall(re.escape(f"{METRIC}_{part}{labels}") + r" (\S+)", metrics)[0])
                for part in ("sum", "count")]

    def milliseconds(self, namespace: str) -> float:
        plugin = "ValidatingAdmissionPolicy" if namespace == IN_PROCESS else "ValidatingAdmissionWebhook"
        pod = workload.POD.read_text().replace("namespace: default", f"namespace: {namespace}")
        before = self.totals(plugin)
        for _ in range(CREATIONS):
            self.create(dry_run_in(namespace), pod, "yaml")
        seconds, count = (now - earlier for now, earlier in zip(self.totals(plugin), before))
        return 1000 * seconds / count


def dry_run_in(namespace: str) -> str:
    return f"/api/v1/namespaces/{namespace}/pods?dryRun=All"


def only(namespace: str) -> Json:
    return {"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}}}


@contextlib.contextmanager
def control_plane(folder: Path) -> Iterator[Api]:
    with subprocess.Popen([ROOT / "tests/control-plane", folder], stdout=subprocess.PIPE, text=True) as script:
        try:
            if not script.stdout.readline().startswith("ready "):
                raise Broken("the control plane did not start")
            yield Api(folder / "kubeconfig")
        finally:
            script.terminate()


def register(api: Api, webhooks: dict[str, servers.Server], certificate: Path) -> None:
    for namespace in [IN_PROCESS, *webhooks]:
        api.create("/api/v1/namespaces", json.dumps({"metadata": {"name": namespace}}))
    documents = POLICIES.read_text().split("---\n")
    for policy, binding in zip(documents[::2], documents[1::2]):
        api.create(f"{REGISTRATION}/validatingadmissionpolicies", policy, "yaml")
        binding += f"  matchResources: {json.dumps(only(IN_PROCESS))}\n"
        api.create(f"{REGISTRATION}/validatingadmissionpolicybindings", binding, "yaml")
    hooks = [{
        "name": f"{namespace}.bench.example.com",
        "clientConfig": {"url": server.url, "caBundle": base64.b64encode(certificate.read_bytes()).decode()},
        "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}],
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        **only(namespace),
    } for namespace, server in webhooks.items()]
    api.create(f"{REGISTRATION}/validatingwebhookconfigurations",
               json.dumps({"metadata": {"name": "bench"}, "webhooks": hooks}))


def require_agreement(api: Api) -> None:
    """In-process policies report only the first violation, and take a moment to come into force."""
    deadline, cases = time.monotonic() + SETTLING_SECONDS, workload.cases()
    for case in cases:
        while not (found := api.findings(IN_PROCESS, case)) and case.broken and time.monotonic() < deadline:
            time.sleep(0.2)
        if bool(found) != bool(case.broken) or not found <= case.broken:
            raise Broken(f"the API server finds {sorted(found)}, but the input breaks {sorted(case.broken)}")
    progress(f"the API server's own policies give the right verdicts on {len(cases)} inputs")
    workload.require_agreement({name: partial(api.findings, name) for name in ("celgate", "opa")})


def admission(programs: Programs, folder: Path) -> Iterator[Row]:
    """Through kube-apiserver, beside its in-process policies, OPA, and a webhook with no rules"""
    identity, idle = servers.make_identity(folder), folder / "idle.yaml"
    # celgate will not serve nothing, so it gets one policy for a resource that is never sent.
    idle.write_text(workload.for_another_resource("---\n".join(POLICIES.read_text().split("---\n")[:2]), 0))
    with (servers.celgate(programs, folder, identity) as celgate, servers.opa(folder, identity) as opa,
          servers.celgate(programs, folder, identity, idle) as no_rules, control_plane(folder / "plane") as api):
        register(api, {"celgate": celgate, NO_RULES: no_rules, "opa": opa}, identity.certificate)
        require_agreement(api)
        sides = [partial(api.milliseconds, name) for name in ("celgate", NO_RULES, "opa", IN_PROCESS)]
        ours, floor, theirs, in_process = map(median, in_turns(ROUNDS, *sides))
    row = partial(Row, "Through kube-apiserver", "ms", ours)
    yield row("in-process policies", in_process, better_by=10, is_charted=True)
    yield row("webhook with no rules", floor, within=1.1, is_charted=True)
    yield row("OPA as a webhook", theirs)

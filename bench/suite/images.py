"""Reviews of images whose signatures are verified already."""

import base64
import contextlib
import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Iterator

from . import servers, webhook, workload
from .programs import Broken, Programs, installed, output
from .report import Row
from .servers import LOOPBACK
from .workload import POLICIES, Json, write_json

MESSAGE = "images must be signed"


def digest(content: bytes) -> str:
    return f"sha256:{hashlib.sha256(content).hexdigest()}"


class Registry(contextlib.AbstractContextManager):
    """Holds signatures in cosign's tag format, and counts its requests."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.key, self.requests = folder, folder / "signing.key", 0
        self.files: dict[str, bytes] = {}
        output(installed("openssl"), "ecparam", "-name", "prime256v1", "-genkey", "-out", self.key)
        registry = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self) -> None:
                registry.requests += 1
                body = registry.files.get(self.path.rsplit("/", 1)[1])
                self.send_response_only(200 if body else 404)
                self.end_headers()
                self.wfile.write(body or b"")

        self.server = ThreadingHTTPServer((LOOPBACK, 0), Handler)
        self.host = f"{LOOPBACK}:{self.server.server_port}"
        threading.Thread(target=self.server.serve_forever, daemon=True).start()

    def __exit__(self, *_: object) -> None:
        self.server.shutdown()
        self.server.server_close()

    def sign(self, image_digest: str) -> None:
        payload = write_json(self.folder / "payload", {"critical": {"image": {"docker-manifest-digest": image_digest}}})
        signature = self.folder / "signature"
        output(installed("openssl"), "dgst", "-sha256", "-sign", self.key, "-out", signature, payload)
        layer = {"digest": digest(payload.read_bytes()),
                 "annotations": {"dev.cosignproject.cosign/signature": base64.b64encode(signature.read_bytes()).decode()}}
        self.files[digest(payload.read_bytes())] = payload.read_bytes()
        self.files[f"{image_digest.replace(':', '-')}.sig"] = json.dumps({"layers": [layer]}).encode()

    def policy(self) -> Json:
        rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE", "UPDATE"], "resources": ["pods"]}
        key = output(installed("openssl"), "pkey", "-pubout", "-in", self.key)
        cosign = {"key": {"data": key}, "ctlog": {"insecureIgnoreTlog": True},
                  "source": {"repository": f"{self.host}/signatures"}}
        expression = "allImages.all(image, verifyImageSignatures(image, [attestors.release]) > 0)"
        return {"apiVersion": "celgate.dev/v1", "kind": "ValidatingPolicy", "metadata": {"name": "signed"}, "spec": {
            "matchConstraints": {"resourceRules": [rule]},
            "matchImageReferences": [{"glob": "registry.example.com/*"}],
            "attestors": [{"name": "release", "cosign": cosign}],
            "validations": [{"expression": expression, "message": MESSAGE}]}}


def verified(programs: Programs, folder: Path) -> Iterator[Row]:
    """The webhook with a rule about three images' signatures, beside the twelve rules alone"""
    with Registry(folder) as registry:
        case, policies = workload.breaking(), folder / "signed.yaml"
        containers = case.pod["spec"]["containers"] + case.pod["spec"]["initContainers"]
        for container in containers:
            container["image"] = f"registry.example.com/{container['name']}:1@{digest(container['name'].encode())}"
        policies.write_text(f"{POLICIES.read_text()}---\n{json.dumps(registry.policy())}\n")
        with (servers.celgate(programs, folder, None, policies, more=("--allow-host", registry.host)) as verifying,
              servers.celgate(programs, folder, None) as ordinary):
            for container in containers:
                if MESSAGE not in verifying.answer(case.review):
                    raise Broken("an unsigned image is allowed")
                registry.sign(container["image"].split("@")[1])
            workload.require_agreement({"with signatures": verifying.findings, "without": ordinary.findings}, [case])
            body, requests = write_json(folder / "signed.json", case.review), registry.requests
            ours, theirs = (load.microseconds for load in webhook.medians(body, verifying, ordinary))
            if registry.requests != requests:
                raise Broken("the registry was asked about a verified digest")
    yield Row("Verified images: CPU time", "µs", ours, "the twelve rules alone", theirs, within=2)

"""Webhook servers on loopback, each stopped when its `with` ends."""

import contextlib
import http.client
import json
import os
import re
import socket
import ssl
import subprocess
import time
from pathlib import Path
from typing import NamedTuple

from .programs import Argument, Broken, Programs, installed, output, tool
from .workload import POLICIES, REGO, Case, Json, findings_of_answer

LOOPBACK = "127.0.0.1"
STARTUP_SECONDS = 60


class Identity(NamedTuple):
    certificate: Path
    key: Path


def make_identity(folder: Path) -> Identity:
    identity = Identity(folder / "tls.crt", folder / "tls.key")
    output(installed("openssl"), "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes",
           "-days", "1", "-subj", "/CN=bench", "-addext", f"subjectAltName=IP:{LOOPBACK}",
           "-out", identity.certificate, "-keyout", identity.key)
    return identity


class Server(contextlib.AbstractContextManager):
    def __init__(self, command: list[Argument], path: str, identity: Identity | None, folder: Path) -> None:
        """The command ends where its address belongs."""
        with socket.create_server((LOOPBACK, 0)) as probe:
            self.port = probe.getsockname()[1]
        self.path, self.identity, self.log = path, identity, folder / f"{self.port}.log"
        self.url = f"{'https' if identity else 'http'}://{LOOPBACK}:{self.port}{path}"
        with self.log.open("w") as log:
            self.process = subprocess.Popen([*command, f"{LOOPBACK}:{self.port}"], stdout=log, stderr=log)

    def __enter__(self) -> "Server":
        deadline = time.monotonic() + STARTUP_SECONDS
        while self.process.poll() is None and time.monotonic() < deadline:
            with contextlib.suppress(ConnectionError), socket.create_connection((LOOPBACK, self.port)):
                return self
            time.sleep(0.05)
        self.__exit__()
        raise Broken(f"{self.process.args} did not start\n{self.log.read_text()}")

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.wait()

    def findings(self, case: Case) -> set[str]:
        return findings_of_answer(self.answer(case.review))

    def answer(self, review: Json, path: str = "") -> str:
        connection = http.client.HTTPConnection(LOOPBACK, self.port)
        if self.identity:
            trust = ssl.create_default_context(cafile=self.identity.certificate)
            connection = http.client.HTTPSConnection(LOOPBACK, self.port, context=trust)
        with contextlib.closing(connection):
            connection.request("POST", path or self.path, json.dumps(review), {"Content-Type": "application/json"})
            response = connection.getresponse()
            if response.status != 200:
                raise Broken(f"{self.url} answered {response.status}: {response.read().decode()}")
            return response.read().decode()

    def cpu_seconds(self) -> float:
        fields = Path(f"/proc/{self.process.pid}/stat").read_text().rsplit(")", 1)[1].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def megabytes(self, measure: str) -> float:
        """`VmHWM` is the peak resident size. `RssAnon` leaves out the pages of the program's file."""
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(re.findall(rf"{measure}:\s*(\d+)", status)[0]) * 1024 / 1e6


def celgate(programs: Programs, folder: Path, identity: Identity | None, policies: Path = POLICIES,
            path: str = "/validate", more: tuple[Argument, ...] = (), is_released: bool = False) -> Server:
    tls = ["--tls-cert", identity.certificate, "--tls-key", identity.key] if identity else ["--no-tls"]
    program = programs.released if is_released else programs.celgate
    return Server([program, "serve", "-p", policies, *tls, *more, "--listen"], path, identity, folder)


def opa(folder: Path, identity: Identity | None, rego: Path = REGO) -> Server:
    """With its log of each request off, which is its faster setting."""
    tls = ["--tls-cert-file", identity.certificate, "--tls-private-key-file", identity.key] if identity else []
    command = [tool("opa"), "run", "--server", "--skip-version-check", "--log-level=error", *tls, rego, "--addr"]
    return Server(command, "/v0/data/main/review", identity, folder)


def empty_handler(programs: Programs, folder: Path) -> Server:
    return Server([programs.empty_handler], "/", None, folder)

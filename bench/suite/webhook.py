"""The webhook under wrk with 16 connections. The median round counts."""

import json
from functools import partial
from pathlib import Path
from statistics import median
from typing import Iterator, NamedTuple

from . import servers, workload
from .programs import Broken, Programs, in_turns, installed, output
from .report import Row
from .servers import Server
from .workload import REVIEW, require_agreement, write_json

ROUNDS, SECONDS = 3, 3


class Load(NamedTuple):
    rate: float
    p99: float
    # The server's own CPU time for a request.
    microseconds: float


def load(server: Server, body: Path) -> Load:
    before = server.cpu_seconds()
    printed = output(installed("wrk"), "--threads=1", "--connections=16", f"--duration={SECONDS}s",
                     f"--script={Path(__file__).with_name('post.lua')}", server.url, BODY=str(body))
    result = json.loads(printed.splitlines()[-1])
    if result["errors"] or not result["rate"]:
        raise Broken(f"requests to {server.url} failed\n{printed}")
    return Load(result["rate"], result["p99"], 1e6 * (server.cpu_seconds() - before) / result["requests"])


def medians(body: Path, *sides: Server) -> list[Load]:
    rounds = in_turns(ROUNDS, *(partial(load, server, body) for server in sides))
    return [Load(*map(median, zip(*loads))) for loads in rounds]


def rows(work: str, ours: Load, theirs: Load, better_by: float | None = None,
         p99_better_by: float | None = None) -> Iterator[Row]:
    row = partial(Row, peer="OPA", is_charted=bool(p99_better_by))
    yield row(f"{work}: throughput", "requests/s", ours.rate, theirs=theirs.rate, better_by=better_by)
    yield row(f"{work}: p99", "ms", ours.p99, theirs=theirs.p99, better_by=p99_better_by)


def denials(folder: Path) -> Path:
    return write_json(folder / "denied.json", workload.denied_case().review)


def plain(programs: Programs, folder: Path) -> Iterator[Row]:
    """The webhook in plain HTTP, beside OPA's server and beside an empty handler"""
    with (servers.celgate(programs, folder, None) as celgate, servers.opa(folder, None) as opa,
          servers.empty_handler(programs, folder) as empty):
        require_agreement({"celgate": celgate.findings, "OPA": opa.findings})
        ours, theirs, floor = medians(REVIEW, celgate, opa, empty)
        yield from rows("Webhook", ours, theirs, better_by=15, p99_better_by=10)
        yield Row("Webhook: peak memory", "MB", celgate.megabytes("VmHWM"), "OPA", opa.megabytes("VmHWM"),
                  better_by=2, is_charted=True)
        yield Row("Webhook: heap and stacks", "MB", celgate.megabytes("RssAnon"), "OPA", opa.megabytes("RssAnon"))
        yield Row("Webhook: throughput", "requests/s", ours.rate, "empty handler", floor.rate, is_overhead=True)
        yield Row("Webhook: p99", "ms", ours.p99, "empty handler", floor.p99, is_overhead=True)
        yield from rows("Webhook, denied", *medians(denials(folder), celgate, opa), better_by=14)


def over_tls(programs: Programs, folder: Path) -> Iterator[Row]:
    """The same over TLS"""
    identity = servers.make_identity(folder)
    with servers.celgate(programs, folder, identity) as celgate, servers.opa(folder, identity) as opa:
        require_agreement({"celgate": celgate.findings, "OPA": opa.findings})
        yield from rows("TLS", *medians(REVIEW, celgate, opa), better_by=14)
        yield from rows("TLS, denied", *medians(denials(folder), celgate, opa), better_by=10)

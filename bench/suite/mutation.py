"""The mutating webhook, measured as the validating one is."""

import base64
import copy
import json
from pathlib import Path
from typing import Any, Iterator

from . import servers, webhook, workload
from .programs import BENCH, Broken, Programs
from .report import Row, progress
from .workload import REVIEW, Json


def mutated(server: servers.Server, review: Json) -> Json:
    """The review's object after the server's patch, which may add and replace."""
    pod = copy.deepcopy(review["request"]["object"])
    patch = json.loads(server.answer(review))["response"].get("patch")
    for operation in json.loads(base64.b64decode(patch)) if patch else []:
        *way, last = operation["path"].split("/")[1:]
        parent: Any = pod
        for step in way:
            parent = parent[int(step) if isinstance(parent, list) else step]
        if isinstance(parent, list):
            parent.insert(len(parent) if last == "-" else int(last), operation["value"])
        else:
            parent[last] = operation["value"]
    return pod


def require_agreement(celgate: servers.Server, opa: servers.Server) -> None:
    reviews = [case.review for case in workload.cases()]
    for review in reviews:
        ours, theirs = mutated(celgate, review), mutated(opa, review)
        if ours != theirs or ours == review["request"]["object"]:
            raise Broken(f"the patches differ, or change nothing:\n{ours}\n{theirs}")
    progress(f"the same objects on {len(reviews)} inputs: celgate; OPA")


def five(programs: Programs, folder: Path) -> Iterator[Row]:
    """Five mutations in plain HTTP, beside OPA's server making the same patches"""
    with (servers.celgate(programs, folder, None, BENCH / "mutations.yaml", "/mutate") as celgate,
          servers.opa(folder, None, BENCH / "mutations.rego") as opa):
        require_agreement(celgate, opa)
        ours, theirs = webhook.medians(REVIEW, celgate, opa)
        yield Row("Five mutations: throughput", "requests/s", ours.rate, "OPA", theirs.rate, better_by=8)
        yield Row("Five mutations: p99", "ms", ours.p99, "OPA", theirs.p99)

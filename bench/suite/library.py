"""One thread, from a review's bytes to the response's. The mean counts: a best round is one side's luck."""

import json
from functools import partial
from pathlib import Path
from statistics import mean
from typing import Iterator

from . import workload
from .programs import Argument, Programs, in_turns, output, tool
from .report import Row
from .workload import CLUSTER_POLICIES, POLICIES, REGO, REVIEW, Case, findings_of_answer, require_agreement, write_json

ROUNDS = 20
QUERY = "data.main.review"


def celgate_findings(programs: Programs, folder: Path, policies: Path, case: Case) -> set[str]:
    review = write_json(folder / "case.json", case.review)
    return findings_of_answer(output(programs.review, "--answer", review, policies))


def microseconds_in(line: str) -> float:
    return int(line.split()[0]) / 1000


def celgate_microseconds(programs: Programs, *arguments: Argument) -> float:
    return microseconds_in(output(programs.review, *arguments))


def opa_findings(opa: str, folder: Path, case: Case) -> set[str]:
    review = write_json(folder / "case.json", case.review)
    return findings_of_answer(output(opa, "eval", "--format=raw", "-d", REGO, "-i", review, QUERY))


def opa_microseconds(opa: str, review: Path) -> float:
    result = json.loads(output(opa, "bench", "--format=json", "-d", REGO, "-i", review, QUERY))
    return result["T"] / result["N"] / 1000


def agreeing_opa(programs: Programs, folder: Path) -> str:
    opa = tool("opa")
    require_agreement({"celgate": partial(celgate_findings, programs, folder, POLICIES),
                       "OPA": partial(opa_findings, opa, folder)})
    return opa


def allowed(programs: Programs, folder: Path) -> Iterator[Row]:
    """One review in the library, beside `opa bench` and beside parsing alone"""
    opa = agreeing_opa(programs, folder)
    ours, theirs, parsing = map(mean, in_turns(
        ROUNDS,
        partial(celgate_microseconds, programs, REVIEW),
        partial(opa_microseconds, opa, REVIEW),
        partial(celgate_microseconds, programs, "--parse-only", REVIEW)))
    yield Row("Library: one review", "µs", ours, "opa bench", theirs, better_by=12, is_charted=True)
    yield Row("Library: one review", "µs", ours, "parsing alone", parsing, is_overhead=True)


def denied(programs: Programs, folder: Path) -> Iterator[Row]:
    """The same for denials, which celgate also explains"""
    opa = agreeing_opa(programs, folder)
    for name, case, better_by in [("one rule", workload.denied_case(), None), ("all twelve", workload.cases()[-1], 5)]:
        review = write_json(folder / "denied.json", case.review)
        ours, theirs = map(mean, in_turns(
            5, partial(celgate_microseconds, programs, review), partial(opa_microseconds, opa, review)))
        yield Row(f"Library: denied by {name}", "µs", ours, "opa bench", theirs, better_by=better_by)


def cluster_policies(programs: Programs, folder: Path) -> Iterator[Row]:
    """The twelve rules as Kyverno's ClusterPolicies, beside the same in CEL"""
    sides = {"ClusterPolicies": CLUSTER_POLICIES, "CEL": POLICIES}
    require_agreement({name: partial(celgate_findings, programs, folder, file) for name, file in sides.items()})
    denied = write_json(folder / "denied.json", workload.denied_case().review)
    for name, review, within in [("one review", REVIEW, 2), ("denied by one rule", denied, None)]:
        ours, theirs = map(microseconds_in, output(programs.review, review, *sides.values()).splitlines())
        yield Row(f"ClusterPolicies: {name}", "µs", ours, "the same in CEL", theirs, within=within, is_overhead=within is None)


def many_policies(programs: Programs, folder: Path) -> Iterator[Row]:
    """1,000 policies of which 12 match, beside those 12 alone"""
    others = {"resources": workload.for_another_resource, "namespaces": workload.for_another_namespace,
              "labels": workload.for_another_label}
    files = {name: workload.write_policies(folder / f"{name}.yaml", 1000, alter) for name, alter in others.items()}
    sides = {"the 12": POLICIES} | {f"with 988 for other {name}": file for name, file in files.items()}
    require_agreement({name: partial(celgate_findings, programs, folder, file) for name, file in sides.items()},
                      [workload.breaking(), workload.denied_case(), workload.cases()[-1]])
    lines = output(programs.review, REVIEW, *sides.values()).splitlines()
    alone, *crowded = map(microseconds_in, lines)
    for name, ours in zip(files, crowded):
        yield Row(f"1,000 policies, 988 for other {name}", "µs", ours, "the 12 alone", alone,
                  within=1.2, is_charted=name == "resources")

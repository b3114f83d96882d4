"""Ten times the input must take no more than ten times the time and memory."""

import copy
from functools import partial
from pathlib import Path
from statistics import mean
from typing import Callable, Iterator

from . import check, workload
from .library import celgate_findings
from .programs import Argument, Programs, Usage, in_turns, usage
from .report import Row
from .workload import MESSAGES, POD, POLICIES, REVIEW, Case, require_agreement, write_json

ROUNDS = 3
# What grows exactly with its input would otherwise pass or fail by chance.
TENFOLD_WITH_NOISE = 11


def with_containers(case: Case, factor: int) -> Case:
    spec = case.pod["spec"]
    for key in ("initContainers", "containers"):
        spec[key] = [copy.deepcopy(container) | {"name": f"{container['name']}-{index}"}
                     for index in range(factor) for container in spec[key]]
    return case


def with_bytes(case: Case, factor: int) -> Case:
    """In annotations of 50 bytes each, since many small values cost more than a few large ones."""
    for index in range((factor - 1) * REVIEW.stat().st_size // 50):
        case.pod["metadata"]["annotations"][f"example.com/note-{index:06}"] = "twenty-one characters"
    return case


def review(programs: Programs, body: Path, policies: Path) -> Usage:
    used, printed = usage(programs.review, body, policies)
    return Usage(int(printed.split()[0]) / 1e9, used.megabytes)


def whole_process(*command: Argument) -> Usage:
    return usage(*command)[0]


def mean_of_ten(run: Callable[[], Usage]) -> Usage:
    """Ten take as long as the larger run. A single short one could slip between two spells of noise."""
    return Usage(*map(mean, zip(*(run() for _ in range(10)))))


def compare(work: str, unit: str, usual: Callable[[], Usage], larger: Callable[[], Usage]) -> Iterator[Row]:
    before, after = map(check.best, in_turns(ROUNDS, usual, larger))
    row, scale = partial(Row, peer="a tenth of it", within=TENFOLD_WITH_NOISE), {"s": 1, "ms": 1e3, "µs": 1e6}[unit]
    yield row(f"{work}: time", unit, after.seconds * scale, theirs=before.seconds * scale)
    yield row(f"{work}: peak memory", "MB", after.megabytes, theirs=before.megabytes)


def tenfold(programs: Programs, folder: Path) -> Iterator[Row]:
    """Ten times the containers, bytes, policies and files"""
    usual, judge = partial(review, programs, REVIEW, POLICIES), partial(celgate_findings, programs, folder)
    for work, enlarge in [("30 containers", with_containers), ("68 KB review", with_bytes)]:
        passing, failing = enlarge(workload.breaking(), 10), enlarge(workload.cases()[-1], 10)
        require_agreement({work: partial(judge, POLICIES)}, [passing, failing])
        body = write_json(folder / "large.json", passing.review)
        yield from compare(work, "µs", usual, partial(review, programs, body, POLICIES))

    matching = workload.write_policies(folder / "matching.yaml", 10 * len(MESSAGES))
    require_agreement({"120 policies": partial(judge, matching)})
    yield from compare("120 matching policies", "µs", usual, partial(review, programs, REVIEW, matching))

    command = [programs.celgate, "check", "-p"]
    sets = [workload.write_policies(folder / f"{count}.yaml", count, workload.for_another_resource)
            for count in (1000, 10_000)]
    few, many = (partial(whole_process, *command, it, POD) for it in sets)
    yield from compare("Loading 10,000 policies", "ms", partial(mean_of_ten, few), many)

    trees = [workload.write_pods(folder / f"{count}-files", count) for count in (check.FILES, 10 * check.FILES)]
    few, many = (partial(check.passing_run, [*command, POLICIES], it) for it in trees)
    yield from compare("check, 1,000 files", "s", partial(mean_of_ten, few), many)

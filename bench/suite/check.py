"""`celgate check` beside `conftest test`, as whole processes."""

import re
from functools import partial
from pathlib import Path
from statistics import median
from typing import Iterator

from . import workload
from .programs import RELEASE, Argument, Broken, Programs, Usage, in_turns, output, seconds, tool, usage
from .report import Row
from .workload import MESSAGES, POD, PODS_PER_FILE, POLICIES, REGO, Case, messages_in, require_agreement

FILES = 100


def findings(command: list[Argument], folder: Path, case: Case) -> set[str]:
    pod = workload.write_json(folder / "case.json", case.pod)
    return messages_in(output(*command, pod, codes=(1 if case.broken else 0,)))


def agreeing_commands(programs: Programs, folder: Path) -> tuple[list[Argument], list[Argument]]:
    ours, theirs = [programs.celgate, "check", "-p", POLICIES], [tool("conftest"), "test", "--no-color", "-p", REGO]
    require_agreement({"celgate": partial(findings, ours, folder), "conftest": partial(findings, theirs, folder)})
    return ours, theirs


def passing_run(command: list[Argument], pods: Path) -> Usage:
    """Each program's summary shows that it left no Pod out."""
    used, printed = usage(*command, pods)
    count = len(list(pods.iterdir())) * PODS_PER_FILE
    if not re.search(rf"\b({count} allowed|{count * len(MESSAGES)} passed)", printed):
        raise Broken(f"{command[0]} did not pass all {count} Pods: {printed[-300:]}")
    return used


def best(runs: tuple[Usage, ...]) -> Usage:
    return Usage(min(run.seconds for run in runs), median(run.megabytes for run in runs))


def many_pods(programs: Programs, folder: Path) -> Iterator[Row]:
    """`check` on 10,000 Pods in 100 files, beside conftest"""
    commands, pods = agreeing_commands(programs, folder), workload.write_pods(folder / "pods", FILES)
    ours, theirs = map(best, in_turns(2, *(partial(passing_run, command, pods) for command in commands)))
    row = partial(Row, peer="conftest", is_charted=True)
    yield row("check, 10,000 Pods: time", "s", ours.seconds, theirs=theirs.seconds, better_by=20)
    yield row("check, 10,000 Pods: peak memory", "MB", ours.megabytes, theirs=theirs.megabytes, better_by=4)


def most_pods(programs: Programs, folder: Path) -> Iterator[Row]:
    """`check` on 100,000 Pods in 1,000 files, beside the last release"""
    pods = workload.write_pods(folder / "pods", 10 * FILES)
    commands = ([program, "check", "-p", POLICIES] for program in (programs.celgate, programs.released))
    used, released = map(best, in_turns(3, *(partial(passing_run, command, pods) for command in commands)))
    yield Row("check, 100,000 Pods: time", "s", used.seconds, RELEASE, released.seconds, within=1)
    yield Row("check, 100,000 Pods: peak memory", "MB", used.megabytes, "the target of 150 MiB", 150 * 1.048576, within=1)


def one_pod(programs: Programs, folder: Path) -> Iterator[Row]:
    """`check` on one Pod, beside conftest"""
    runs = in_turns(51, *(partial(seconds, *command, POD) for command in agreeing_commands(programs, folder)))
    ours, theirs = (1000 * median(times) for times in runs)
    yield Row("check, one Pod", "ms", ours, "conftest", theirs, better_by=3, is_charted=True)

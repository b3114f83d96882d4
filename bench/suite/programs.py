"""Builds or finds the programs, and runs them."""

import json
import os
import shutil
import subprocess
import tempfile
import time
from functools import cached_property
from pathlib import Path
from typing import Callable, NamedTuple, TypeVar

BENCH = Path(__file__).resolve().parent.parent
ROOT = BENCH.parent
# The last release, and its tree, which stays the same if the history is rewritten.
RELEASE, RELEASE_TREE = "651bd05", "dcaf473cd8cb3a03d5a0b6cf9631c767e60b9d3e"
TARGET = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target")).resolve()

Argument = str | Path
Result = TypeVar("Result")


class Broken(Exception):
    """A benchmark could not be run, or its two sides disagree."""


class Usage(NamedTuple):
    seconds: float
    megabytes: float


def output(*command: Argument, codes: tuple[int, ...] = (0,), **variables: str) -> str:
    finished = subprocess.run(command, cwd=BENCH, env=os.environ | variables, capture_output=True, text=True)
    if finished.returncode not in codes:
        said = (finished.stdout + finished.stderr)[-2000:]
        raise Broken(f"{command[0]} exited with {finished.returncode}\n{said}")
    return finished.stdout.strip()


def seconds(*command: Argument) -> float:
    started = time.perf_counter()
    output(*command)
    return time.perf_counter() - started


def usage(*command: Argument) -> tuple[Usage, str]:
    """Also gives the output. GNU time stands between, since a child inherits its parent's peak memory."""
    with tempfile.NamedTemporaryFile("r") as peak:
        started = time.perf_counter()
        printed = output(installed("time"), "--format=%M", f"--output={peak.name}", *command)
        return Usage(time.perf_counter() - started, int(peak.read()) * 1024 / 1e6), printed


def in_turns(rounds: int, *sides: Callable[[], Result]) -> list[tuple[Result, ...]]:
    """Each side's results. They alternate, so that a change in the machine's load reaches all alike."""
    return list(zip(*[[side() for side in sides] for _ in range(rounds)]))


def installed(name: str) -> str:
    if path := shutil.which(name):
        return path
    raise Broken(f"{name} is not on PATH; Debian has it in the package of that name")


def tool(name: str) -> str:
    return output(ROOT / "tests/tools", name)


def cargo(verb: str, *arguments: str, **variables: str) -> dict[str, str]:
    """The files that it builds, by the name of their target."""
    command = ["cargo", verb, "--release", "--message-format=json-render-diagnostics", *arguments]
    finished = subprocess.run(command, cwd=ROOT, env=os.environ | variables, stdout=subprocess.PIPE, text=True)
    if finished.returncode != 0:
        raise Broken("the build failed")
    messages = map(json.loads, finished.stdout.splitlines())
    return {message["target"]["name"]: message["executable"] or message["filenames"][0] for message in messages
            if message["reason"] == "compiler-artifact" and message["target"]["kind"] != ["lib"]}


def released_source() -> Path:
    source = TARGET / "bench/released/source"
    if not source.exists():
        archive = source.with_suffix(".tar")
        source.parent.mkdir(parents=True, exist_ok=True)
        output("git", "-C", ROOT, "archive", f"--output={archive}", RELEASE_TREE)
        shutil.unpack_archive(archive, source)
    return source


class Programs:
    """Our own, each built when it is first needed."""

    def __init__(self, reuses_last: bool) -> None:
        self.reuses_last = reuses_last

    def _built(self, name: str, build: Callable[[], dict[str, str]]) -> Path:
        link = TARGET / "bench" / name
        if not self.reuses_last:
            built = build()[name]
            link.parent.mkdir(exist_ok=True)
            link.unlink(missing_ok=True)
            link.symlink_to(built)
        if not link.exists():
            raise Broken(f"{name} has not been built; leave out --no-build")
        return link

    def _in_workspace(self, kind: str, name: str) -> Path:
        # With a benchmark always among the targets, the dependencies' features stay the same.
        return self._built(name, lambda: cargo("build", "--workspace", "--bench=review", f"--{kind}={name}"))

    @cached_property
    def celgate(self) -> Path:
        return self._in_workspace("bin", "celgate")

    @cached_property
    def released(self) -> Path:
        """The `celgate` of the last release."""
        source = released_source()
        return self._built("celgate-released", lambda: {"celgate-released": cargo(
            "build", "--locked", "--package=celgate-cli", f"--manifest-path={source / 'Cargo.toml'}",
            CARGO_TARGET_DIR=str(source.with_name("target")))["celgate"]})

    @cached_property
    def review(self) -> Path:
        return self._in_workspace("bench", "review")

    @cached_property
    def empty_handler(self) -> Path:
        return self._in_workspace("bench", "empty_handler")

    @cached_property
    def call(self) -> Path:
        return self._in_workspace("bench", "call")

    @cached_property
    def guest(self) -> Path:
        """As `celgate plugin build` builds it."""
        return self._built("bench_guest", lambda: cargo(
            "rustc", "--target=wasm32-unknown-unknown", "--manifest-path=bench/guest/Cargo.toml",
            "--", "-Clink-arg=--initial-heap=524288",
            RUSTC=tool("wasm32-rustc"), RUSTFLAGS="", CARGO_TARGET_DIR=str(TARGET / "guests")))

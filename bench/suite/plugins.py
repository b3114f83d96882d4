"""A plugin's call, fresh instance included. The benchmark itself first compares its findings with native code's."""

import os
import shutil
from pathlib import Path
from typing import Iterator

from .programs import BENCH, Programs, output, tool, usage
from .report import Row

LANGUAGES = {"go": ("Go", "main.go"), "js": ("JavaScript", "plugin.js"), "python": ("Python", "plugin.py")}


def calls(programs: Programs, folder: Path) -> Iterator[Row]:
    """Plugin calls on two threads beside one, and beside the same code run natively"""
    for line in output(programs.call, programs.guest, CELGATE_CACHE_DIR=str(folder)).splitlines():
        check, *rates = line.split()
        alone, paired, native_alone, native_paired = map(float, rates)
        yield Row(f"Plugin, {check}: two threads", "calls/s", paired, "one thread", alone,
                  better_by=1.7, is_charted=check == "typed")
        yield Row(f"Native, {check}: two threads", "calls/s", native_paired, "one thread", native_alone)
        yield Row(f"Plugin, {check}: one call", "µs", 1e6 / alone, "native code", 1e6 / native_alone, within=3)


def languages(programs: Programs, folder: Path) -> Iterator[Row]:
    """The same check in Go, JavaScript and Python: a call beside native Rust, and the first load beside a Rust plugin's"""
    def first_load(module: Path, cache: str) -> tuple[float, float]:
        return usage("env", f"CELGATE_CACHE_DIR={folder / cache}", programs.celgate, "plugin", "inspect", module)[0]

    rust_seconds, rust_megabytes = first_load(programs.guest, "rust-cache")
    for language, (name, source) in LANGUAGES.items():
        module = build(programs, folder / language, source)
        seconds, megabytes = first_load(module, f"{language}-cache")
        _, alone, _, native, _ = output(programs.call, module, CELGATE_CACHE_DIR=str(folder / f"{language}-cache")).split()
        yield Row(f"Plugin, {name}: one call", "µs", 1e6 / float(alone), "native Rust", 1e6 / float(native), is_overhead=True)
        yield Row(f"Plugin, {name}: first load", "s", seconds, "a Rust plugin", rust_seconds, is_overhead=True)
        yield Row(f"Plugin, {name}: first load", "MB", megabytes, "a Rust plugin", rust_megabytes, is_overhead=True)


def build(programs: Programs, project: Path, source: str) -> Path:
    """Runs the commands that `plugin new` prints, up to the build."""
    variables = {
        "PATH": os.pathsep.join([*(str(Path(tool(name)).parent) for name in ("go", "node")), os.environ["PATH"]]),
        "CELGATE_CACHE_DIR": str(project / "cache"),
    }
    _, next_steps = output(programs.celgate, "plugin", "new", "--lang", project.name, project).split("Next:\n")
    for command in next_steps.splitlines()[:-2]:
        output("sh", "-ec", command, **variables)
    shutil.copy(BENCH / "guest" / source, project)
    output(programs.celgate, "plugin", "build", project, **variables)
    return project / "plugin.wasm"

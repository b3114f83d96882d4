"""The README's first command from an empty build folder, beside that of the last release."""

import os
import re
import resource
import shlex
import subprocess
from pathlib import Path
from typing import Iterator

from .programs import RELEASE, ROOT, Broken, Programs, output, released_source
from .report import Row


def cpu_seconds_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def cpu_seconds(source: Path, target: Path) -> float:
    output("cargo", "fetch", "--locked", f"--manifest-path={source / 'Cargo.toml'}")
    command = re.findall(r"(?m)^\$ (cargo .*)", (source / "README.md").read_text())[0]
    # A newcomer has none of the variables that change a build.
    variables = {name: value for name, value in os.environ.items() if name not in ("CARGO_INCREMENTAL", "RUSTC_WRAPPER")}
    before = cpu_seconds_of_children()
    finished = subprocess.run(shlex.split(command), cwd=source, env=variables | {"CARGO_TARGET_DIR": str(target)},
                              capture_output=True, text=True)
    if "deny[privileged]" not in finished.stdout:
        raise Broken(f"`{command}` does not show the denial\n{finished.stderr[-2000:]}")
    return cpu_seconds_of_children() - before


def first_command(_: Programs, folder: Path) -> Iterator[Row]:
    """The README's first command from cold, beside that of the last release"""
    ours, theirs = cpu_seconds(ROOT, folder / "current"), cpu_seconds(released_source(), folder / "released")
    yield Row("The README's first command: CPU time", "s", ours, RELEASE, theirs, better_by=2)

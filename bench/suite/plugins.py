"""A plugin's call, fresh instance included. The benchmark itself first compares its findings with native code's."""

from pathlib import Path
from typing import Iterator

from .programs import Programs, output
from .report import Row


def calls(programs: Programs, folder: Path) -> Iterator[Row]:
    """Plugin calls on two threads beside one, and beside the same code run natively"""
    for line in output(programs.call, programs.guest, CELGATE_CACHE_DIR=str(folder)).splitlines():
        check, *rates = line.split()
        alone, paired, native_alone, native_paired = map(float, rates)
        yield Row(f"Plugin, {check}: two threads", "calls/s", paired, "one thread", alone,
                  better_by=1.7, is_charted=check == "typed")
        yield Row(f"Native, {check}: two threads", "calls/s", native_paired, "one thread", native_alone)
        yield Row(f"Plugin, {check}: one call", "µs", 1e6 / alone, "native code", 1e6 / native_alone, within=3)

"""A plugin's call, fresh instance included. The benchmark itself first compares its findings with native code's."""

from functools import partial
from pathlib import Path
from typing import Iterator

from .programs import Programs, in_turns, output
from .report import Row

ROUNDS = 9


def microseconds(programs: Programs, cache: Path, threads: str) -> dict[tuple[str, str], float]:
    lines = output(programs.call, programs.guest, threads, CELGATE_CACHE_DIR=str(cache)).splitlines()
    return {(check, place): int(time) / 1000
            for check, *times in map(str.split, lines) for place, time in zip(("sandbox", "native"), times)}


def calls(programs: Programs, folder: Path) -> Iterator[Row]:
    """Plugin calls on two threads beside one, and beside the same code run natively"""
    rounds = in_turns(ROUNDS, *(partial(microseconds, programs, folder, threads) for threads in "12"))
    alone, paired = ({key: min(times[key] for times in side) for key in side[0]} for side in rounds)
    for check in ("typed", "untyped"):
        sandbox, native = (check, "sandbox"), (check, "native")
        yield Row(f"Plugin, {check}: two threads", "calls/s", 1e6 / paired[sandbox], "one thread",
                  1e6 / alone[sandbox], better_by=1.7, is_charted=check == "typed")
        yield Row(f"Native, {check}: two threads", "calls/s", 1e6 / paired[native], "one thread", 1e6 / alone[native])
        yield Row(f"Plugin, {check}: one call", "µs", alone[sandbox], "native code", alone[native], within=3)

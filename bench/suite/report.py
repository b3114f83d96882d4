"""A measurement beside its peer's, and the table of them."""

import sys
from dataclasses import dataclass

RATES = ("requests/s", "calls/s")


@dataclass
class Row:
    work: str
    unit: str
    ours: float
    peer: str
    theirs: float
    # The target: so many times better than the peer, or at most so many times worse.
    better_by: float | None = None
    within: float | None = None
    # Where there is none, whether to give the ratio as ours to the peer's cost.
    is_overhead: bool = False
    is_charted: bool = False

    @property
    def advantage(self) -> float:
        return self.ours / self.theirs if self.unit in RATES else self.theirs / self.ours

    @property
    def least_advantage(self) -> float:
        return self.better_by or (1 / self.within if self.within else 0)

    @property
    def is_met(self) -> bool:
        return self.advantage >= self.least_advantage

    @property
    def ratio(self) -> str:
        if self.within or self.is_overhead:
            return f"{1 / self.advantage:.2f}× the cost"
        return f"{self.advantage:.{2 if self.advantage < 3 else 1}f}× better"

    @property
    def target(self) -> str:
        return f"{self.better_by:g}×" if self.better_by else f"within {self.within:g}×" if self.within else ""

    def amount(self, value: float) -> str:
        return f"{value:,.{0 if value >= 100 else 1 if value >= 10 else 2}f} {self.unit}"


def progress(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def table(rows: list[Row]) -> str:
    """In Markdown, aligned so that it also reads well in a terminal."""
    lines = [["Work", "celgate", "Beside", "Its figure", "Ratio", "Target"]]
    for row in rows:
        target = row.target and f"{row.target}: {'met' if row.is_met else 'MISSED'}"
        lines.append([row.work, row.amount(row.ours), row.peer, row.amount(row.theirs), row.ratio, target])
    widths = [max(map(len, column)) for column in zip(*lines)]
    lines.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)

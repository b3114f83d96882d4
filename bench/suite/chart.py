"""Draws each row as two bars, with a mark where ours would just meet the target."""

from html import escape

from .report import RATES, Row

WIDTH, TOP, ROW_HEIGHT, BAR_HEIGHT = 900, 44, 66, 14
LEFT, LONGEST_BAR = 16, 450
OURS, THEIRS, INK, FAINT, MET, MISSED = "#0b6bcb", "#b4bcc6", "#1f2328", "#59636e", "#1a7f37", "#cf222e"


def text(x: float, y: float, words: str, colour: str = INK, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" fill="{colour}" {style}>{escape(words)}</text>'


def mark(x: float, y: float) -> str:
    return f'<rect x="{x - 1:.1f}" y="{y - 2}" width="2" height="{BAR_HEIGHT + 4}" fill="{INK}"/>'


def draw(row: Row, top: int) -> list[str]:
    goal = row.theirs * row.least_advantage if row.unit in RATES else row.theirs / row.least_advantage
    scale = LONGEST_BAR / max(row.ours, row.theirs, goal)
    parts = [f'<path d="M{LEFT} {top}H{WIDTH - LEFT}" stroke="#e4e8ec"/>',
             text(LEFT, top + 18, row.work, style='font-weight="600"')]
    bars = [(top + 26, row.ours, goal, "celgate", OURS), (top + 44, row.theirs, 0, row.peer, THEIRS)]
    for y, value, marked, name, colour in bars:
        parts += [f'<rect x="{LEFT}" y="{y}" width="{value * scale:.1f}" height="{BAR_HEIGHT}" fill="{colour}"/>',
                  text(LEFT + max(value, marked) * scale + 8, y + 12, f"{name}: {row.amount(value)}", FAINT)]
    right, verdict = 'text-anchor="end"', "met" if row.is_met else "missed"
    return [*parts, mark(LEFT + goal * scale, top + 26),
            text(WIDTH - LEFT, top + 20, row.ratio, style=f'{right} font-size="15" font-weight="600"'),
            text(WIDTH - LEFT, top + 38, f"target {row.target}: {verdict}", MET if row.is_met else MISSED, right)]


def svg(rows: list[Row]) -> str:
    height = TOP + ROW_HEIGHT * len(rows) + 8
    return "\n".join([
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}" width="{WIDTH}" height="{height}"'
        ' font-family="Helvetica, Arial, sans-serif" font-size="13">',
        "<title>celgate beside its peers</title>",
        f'<rect width="{WIDTH}" height="{height}" fill="#fff"/>',
        mark(LEFT + 1, 16),
        text(LEFT + 10, 28, "marks the target. Shorter is better, except for requests/s and calls/s.", FAINT),
        *(part for index, row in enumerate(rows) for part in draw(row, TOP + ROW_HEIGHT * index)),
        "</svg>\n",
    ])

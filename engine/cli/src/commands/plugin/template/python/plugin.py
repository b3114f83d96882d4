"""A celgate plugin with one check and one function."""

from collections.abc import Iterator
from dataclasses import dataclass

from celgate_sdk import Finding, Plugin, Request, UInt, path

plugin = Plugin()


@dataclass
class Settings:
    """The `settings` in policy.yaml."""

    labels: list[str]


@plugin.check("no-typos")
def no_typos(request: Request, settings: Settings) -> Iterator[Finding]:
    """Finds the labels that are one typo away from a known one."""
    if request.object is None:
        return
    for key in request.object["metadata"].get("labels", {}):
        known = next((label for label in settings.labels if distance(key, label) == 1), None)
        if known and key not in settings.labels:
            yield Finding(f"the label '{key}' looks like a typo of '{known}'", path("metadata", "labels", key))


@plugin.function
def distance(source: str, target: str) -> UInt:
    """How many characters must be added, removed or changed to turn one text into the other."""
    row = list(range(len(target) + 1))
    for old in source:
        diagonal = row[0]
        row[0] += 1
        for column, wanted in enumerate(target):
            changed = diagonal + (old != wanted)
            diagonal = row[column + 1]
            row[column + 1] = min(changed, diagonal + 1, row[column] + 1)
    return UInt(row[-1])

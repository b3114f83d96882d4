"""What checks and mutations give."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Finding:
    """One way in which an object breaks a rule."""

    message: str
    """What is wrong, for the person who wrote the object."""
    path: str = ""
    """The offending field. By default the object as a whole."""
    sensitive: bool = False
    """Keeps the field's value and source line out of reports, as for a leaked credential."""


def path(*segments: str | int) -> str:
    """The path from an object's root to a field: `path("data", "app.conf")` is `data['app.conf']`."""
    return "".join(map(_segment, segments)).removeprefix(".")


def _segment(segment: str | int) -> str:
    if isinstance(segment, int):
        return f"[{segment}]"
    if segment.isascii() and segment.isidentifier():
        return f".{segment}"
    return "['" + segment.replace("\\", "\\\\").replace("'", "\\'") + "']"


@dataclass
class Patch:
    """A JSON patch for the request's object. Its operations are applied in order."""

    operations: list[dict[str, Any]] = field(default_factory=list)

    def add(self, path: str, value: Any) -> Patch:
        """Sets a field or inserts an item, and creates missing parents. A path that ends in `/-` appends."""
        self.operations.append({"op": "add", "path": path, "value": value})
        return self

    def replace(self, path: str, value: Any) -> Patch:
        """Replaces a field or an item."""
        self.operations.append({"op": "replace", "path": path, "value": value})
        return self

    def remove(self, path: str) -> Patch:
        """Removes a field or an item, if it is there."""
        self.operations.append({"op": "remove", "path": path})
        return self

    @staticmethod
    def escape_key(key: str) -> str:
        """A key as one segment of a path."""
        return key.replace("~", "~0").replace("/", "~1")

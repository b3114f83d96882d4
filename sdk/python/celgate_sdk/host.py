"""All that a plugin can reach outside itself.

A lookup of a kind that the Plugin does not list under `lookups`, or one that cannot be answered, ends
the call with an error.
"""

import json
import sys
from datetime import datetime, timezone
from typing import Any, Literal

Level = Literal["debug", "info", "warn", "error"]


class _Imports:
    """What answers when neither celgate nor a FakeHost does. Objects are JSON."""

    def log(self, level: Level, message: str) -> None:
        print(f"{level}: {message}", file=sys.stderr)

    def now(self) -> datetime:
        return datetime.now(timezone.utc)

    def namespace(self) -> str | None:
        raise RuntimeError(_NO_HOST)

    def get(self, api_version: str, kind: str, namespace: str, name: str) -> str | None:
        raise RuntimeError(_NO_HOST)

    def list_objects(self, api_version: str, kind: str, namespace: str) -> str:
        raise RuntimeError(_NO_HOST)


_NO_HOST = "a lookup must be made by a check or a function, or in a test inside `with FakeHost()`"
_imports = _Imports()


def log(level: Level, message: str) -> None:
    """Writes a line to celgate's log, as `print` also does.

    Lines are bounded in number and length, and dropped once the call has seen a Secret.
    """
    _imports.log(level, str(message))


def now() -> datetime:
    """The request's time, which obeys `--now` and replay. In a plugin, `datetime.now` gives the same."""
    return _imports.now()


def namespace() -> Any:
    """The request's Namespace, or None for a cluster-scoped object. It needs no entry in `lookups`."""
    return json.loads(_imports.namespace() or "null")


def get(api_version: str, kind: str, namespace: str, name: str) -> Any:
    """The object of this name, or None. `namespace` is empty for a cluster-scoped kind."""
    return json.loads(_imports.get(api_version, kind, namespace, name) or "null")


def list_objects(api_version: str, kind: str, namespace: str = "") -> list[Any]:
    """The objects of a kind in `namespace`, or by default everywhere."""
    objects: list[Any] = json.loads(_imports.list_objects(api_version, kind, namespace))
    return objects

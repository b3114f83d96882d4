"""A stand-in for celgate, so that unit tests need no WebAssembly."""

from __future__ import annotations

import json
from collections.abc import Iterable
from datetime import datetime
from typing import Any

from . import host


class FakeHost(host._Imports):
    """Inside `with`, answers the calls of `host` from a list of objects, and keeps what is logged.

    Read a check's findings inside the block too, since a generator runs only when it is read.
    """

    def __init__(self, objects: Iterable[Any] = (), *, namespace: Any = None, now: datetime | None = None) -> None:
        """Each object needs its `apiVersion`, `kind` and `metadata`. `namespace` is the request's."""
        self.logs: list[str] = []
        self._objects = list(objects)
        self._namespace = namespace
        self._now = now

    def __enter__(self) -> FakeHost:
        self._earlier, host._imports = host._imports, self
        return self

    def __exit__(self, *_: object) -> None:
        host._imports = self._earlier

    def log(self, level: host.Level, message: str) -> None:
        self.logs.append(message)

    def now(self) -> datetime:
        return self._now or super().now()

    def namespace(self) -> str | None:
        return json.dumps(self._namespace)

    def get(self, api_version: str, kind: str, namespace: str, name: str) -> str | None:
        found = (it for it in self._all(api_version, kind) if (_namespace_of(it), it["metadata"]["name"]) == (namespace, name))
        return json.dumps(next(found, None))

    def list_objects(self, api_version: str, kind: str, namespace: str) -> str:
        return json.dumps([it for it in self._all(api_version, kind) if namespace in ("", _namespace_of(it))])

    def _all(self, api_version: str, kind: str) -> list[Any]:
        return [it for it in self._objects if (it["apiVersion"], it["kind"]) == (api_version, kind)]


def _namespace_of(manifest: Any) -> Any:
    return manifest["metadata"].get("namespace", "")

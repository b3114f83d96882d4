"""The admission request that a check judges."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any


@dataclass
class GroupVersionKind:
    group: str = ""
    version: str = ""
    kind: str = ""


@dataclass
class GroupVersionResource:
    group: str = ""
    version: str = ""
    resource: str = ""


@dataclass
class UserInfo:
    username: str = ""
    uid: str = ""
    groups: list[str] = field(default_factory=list)
    extra: dict[str, list[str]] = field(default_factory=dict)


@dataclass
class Request:
    """Where a Pod rule covers a controller, the objects are its template, presented as a Pod."""

    operation: str
    """CREATE, UPDATE, DELETE or CONNECT."""
    kind: GroupVersionKind
    resource: GroupVersionResource
    sub_resource: str
    name: str
    """Empty while the name is yet to be generated."""
    namespace: str
    user_info: UserInfo
    dry_run: bool
    """Whether the API server will store nothing."""
    object: Any
    """A dict, or None on a deletion."""
    old_object: Any
    """A dict, or None on a creation."""

    @staticmethod
    def create(new: dict[str, Any]) -> Request:
        """A request for a test. The kind, name and namespace are the object's; set other fields afterwards."""
        return _for_objects("CREATE", new, None)

    @staticmethod
    def update(old: dict[str, Any], new: dict[str, Any]) -> Request:
        """A request to change `old` into `new`."""
        return _for_objects("UPDATE", new, old)

    @staticmethod
    def delete(old: dict[str, Any]) -> Request:
        """A request to delete `old`."""
        return _for_objects("DELETE", None, old)


def read_request(fields: dict[str, Any]) -> Request:
    def part(of: type[Any], key: str) -> Any:
        given = fields.get(key) or {}
        return of(**{name: given[name] for name in of.__dataclass_fields__ if given.get(name)})

    return Request(
        operation=fields["operation"],
        kind=part(GroupVersionKind, "kind"),
        resource=part(GroupVersionResource, "resource"),
        sub_resource=fields.get("subResource") or "",
        name=fields.get("name") or "",
        namespace=fields.get("namespace") or "",
        user_info=part(UserInfo, "userInfo"),
        dry_run=fields.get("dryRun") or False,
        object=fields.get("object"),
        old_object=fields.get("oldObject"),
    )


def _for_objects(operation: str, new: dict[str, Any] | None, old: dict[str, Any] | None) -> Request:
    subject = new or old or {}
    group, _, version = subject.get("apiVersion", "").rpartition("/")
    kind = {"group": group, "version": version, "kind": subject.get("kind")}
    names = {key: subject.get("metadata", {}).get(key) for key in ("name", "namespace")}
    return read_request({"operation": operation, "kind": kind, "object": new, "oldObject": old, **names})

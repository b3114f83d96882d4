"""The Python types that stand for CEL's, and their conversion from and to JSON."""

import base64
import dataclasses
import functools
from datetime import datetime, timedelta
from types import NoneType, UnionType
from typing import Any, NewType, Union, get_args, get_origin, get_type_hints

UInt = NewType("UInt", int)
"""CEL's `uint`."""

_SCALARS: dict[Any, str] = {
    bool: "bool",
    int: "int",
    UInt: "uint",
    float: "double",
    str: "string",
    bytes: "bytes",
    timedelta: "duration",
    datetime: "timestamp",
}


@functools.cache
def field_types(of: Any) -> dict[str, Any]:
    """The types of a dataclass's fields."""
    hints = get_type_hints(of)
    return {field.name: hints[field.name] for field in dataclasses.fields(of) if field.init}


def cel_type(of: Any) -> str:
    origin, members = get_origin(of) or of, get_args(of)
    if origin is list:
        return f"list({cel_type(members[0] if members else Any)})"
    if origin is dict:
        return f"map(string, {cel_type(members[1] if members else Any)})"
    return _SCALARS.get(of, "dyn")


def from_json(of: Any, value: Any, name: str) -> Any:
    """Reads `value` as the type `of`. `name` says what it is, for an error."""
    origin, members = get_origin(of) or of, get_args(of)
    if of is Any or of is object:
        return value
    if origin in (Union, UnionType) and len(members) == 2 and members[1] is NoneType:
        return None if value is None else from_json(members[0], value, name)
    if origin is list and isinstance(value, list):
        item = members[0] if members else Any
        return [from_json(item, member, f"{name}[{index}]") for index, member in enumerate(value)]
    if origin is dict and isinstance(value, dict):
        item = members[1] if members else Any
        return {key: from_json(item, member, f"{name}.{key}") for key, member in value.items()}
    if dataclasses.is_dataclass(of) and isinstance(value, dict):
        return _read_dataclass(of, value, f"{name}." if name else "")
    if of is bytes and isinstance(value, str):
        return base64.b64decode(value, validate=True)
    if of is timedelta and isinstance(value, str) and value.endswith("s"):
        return timedelta(seconds=float(value[:-1]))
    if of is datetime and isinstance(value, str):
        return datetime.fromisoformat(value)
    if of is float and type(value) is int:
        return float(value)
    if type(value) is of or of is UInt and type(value) is int and value >= 0:
        return value
    raise TypeError(f"{name} must be of the type {getattr(of, '__name__', of)}")


def _read_dataclass(of: Any, given: dict[str, Any], prefix: str) -> Any:
    types = field_types(of)
    for key in given:
        if key not in types:
            raise TypeError(f"unknown field `{prefix}{key}`")
    for field in dataclasses.fields(of):
        is_required = field.default is dataclasses.MISSING and field.default_factory is dataclasses.MISSING
        if field.init and is_required and field.name not in given:
            raise TypeError(f"missing field `{prefix}{field.name}`")
    return of(**{key: from_json(types[key], value, prefix + key) for key, value in given.items()})


def to_json(value: Any) -> Any:
    """The `default` of `json.dumps`."""
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    if isinstance(value, timedelta):
        return f"{value.total_seconds():.6f}s"
    if isinstance(value, datetime):
        # The sandbox's local time is UTC.
        return value.isoformat() if value.tzinfo else f"{value.isoformat()}Z"
    if dataclasses.is_dataclass(value):
        return vars(value)
    raise TypeError(f"CEL has no value for a {type(value).__name__}")

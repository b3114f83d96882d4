"""The plugin of lib.rs, in Python."""

import json
import random as randomness
import socket
import sys
import time
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from celgate_sdk import Finding, NoSettings, Patch, Plugin, Request, UInt, host, path

plugin = Plugin()


@plugin.check("by-name")
def by_name(request: Request, _: NoSettings):
    match request.name:
        case "panic":
            raise KeyError(f"the {request.name} was deliberate")
        case "error":
            raise ValueError("there is no answer")
        case "loop":
            while True:
                pass
        case "hog":
            bytearray(100 << 20)
        case "recursion":
            recurse()
        case "flood":
            return [Finding("x" * 1000)] * 2000
        case "leak":
            return [Finding("a leak", path("metadata", "labels", "it's.secret"), sensitive=True)]
        case "file":
            open("policy.yaml")
        case "socket":
            socket.socket()
        case "context":
            tier = host.namespace()["metadata"]["labels"]["tier"]
            return [Finding(f"{int(time.time())} {json.dumps(request.dry_run)} {tier}")]
        case "secret":
            raise ValueError(f"it saw {host.get('v1', 'Secret', 'default', 'key')}")
        case "exit":
            sys.exit(0)
        case "forgotten":
            return None
        case "print":
            print("it was printed")
        case _:
            host.log("info", "all is well")
    return []


def recurse():
    return recurse() + 1


@dataclass
class Team:
    team: str


@plugin.mutation("add-team")
def add_team(_: Request, settings: Team) -> Patch:
    return Patch().add(f"/metadata/labels/{Patch.escape_key('example.com/team')}", settings.team)


@plugin.function
def count(kind: str) -> int:
    return len(host.list_objects("v1", kind))


@plugin.function
def later(start: datetime, wait: timedelta) -> datetime:
    return start + wait


@plugin.function
def half(wait: timedelta) -> timedelta:
    return wait / 2


@plugin.function
def reversed(data: bytes) -> bytes:
    return data[::-1]


@plugin.function
def numbers(a: int, b: UInt, c: float) -> float:
    return a + b + c


@plugin.function
def keys(entries: dict[str, Any]) -> list[str]:
    return sorted(entries)


@plugin.function
def known(name: str) -> bool:
    return host.get("v1", "Namespace", "", name) is not None


@plugin.function
def random() -> float:
    return randomness.random()

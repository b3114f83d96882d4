"""The untyped check of src/lib.rs, in Python."""

from collections.abc import Iterator
from dataclasses import dataclass

from celgate_sdk import Finding, Plugin, Request, path

plugin = Plugin()


@dataclass
class Settings:
    registry: str


@plugin.check("python")
def untrusted(request: Request, settings: Settings) -> Iterator[Finding]:
    for index, container in enumerate(request.object["spec"]["containers"]):
        if not container["image"].startswith(settings.registry):
            message = f"{container['image']} is not from {settings.registry}"
            yield Finding(message, path("spec", "containers", index, "image"))

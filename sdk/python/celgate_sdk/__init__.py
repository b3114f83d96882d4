"""Write celgate plugins as ordinary Python functions.

A plugin offers checks, which judge a request or patch its object, and functions, which CEL rules
call. plugin.py has it under the name `plugin`:

    plugin = Plugin()

    @plugin.function
    def upper(text: str) -> str:
        return text.upper()

`host` logs and looks up other objects. In a unit test, `testing.FakeHost` answers it.
"""

from . import host
from ._answers import Finding, Patch, path
from ._plugin import NoSettings, Plugin
from ._request import GroupVersionKind, GroupVersionResource, Request, UserInfo
from ._values import UInt

__all__ = [
    "Finding",
    "GroupVersionKind",
    "GroupVersionResource",
    "NoSettings",
    "Patch",
    "Plugin",
    "Request",
    "UInt",
    "UserInfo",
    "host",
    "path",
]

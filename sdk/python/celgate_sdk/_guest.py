"""The WebAssembly side of the ABI. `celgate plugin build` starts from this file."""

# A plugin has only the modules that were imported while it was built, and strptime imports this late.
import _strptime  # noqa: F401
import sys
import traceback
from collections.abc import Callable
from typing import TypeVar

from componentize_py_types import Err
from plugin import plugin
from wit_world import exports
from wit_world.imports import cluster, context, report

from . import host

T = TypeVar("T")

# The build mounts each folder of the Python path under its number, and the plugin's own comes first.
_OWN_FOLDER = "/0/"


class _Celgate(host._Imports):
    def log(self, level: host.Level, message: str) -> None:
        report.log(report.Level[level.upper()], _encodable(message))

    def namespace(self) -> str | None:
        return context.namespace()

    def get(self, api_version: str, kind: str, namespace: str, name: str) -> str | None:
        return cluster.get(api_version, kind, namespace, name)

    def list_objects(self, api_version: str, kind: str, namespace: str) -> str:
        return cluster.list(api_version, kind, namespace)


def _encodable(text: str) -> str:
    return text.encode(errors="replace").decode()


def _describe(error: BaseException) -> str:
    """An exception's message, after the innermost line that is the plugin's own."""
    message = f"{type(error).__name__}: {error}"
    for frame, line in reversed(list(traceback.walk_tb(error.__traceback__))):
        file = frame.f_code.co_filename
        if file.startswith(_OWN_FOLDER) and "/celgate_sdk/" not in file:
            return f"at {file.removeprefix(_OWN_FOLDER)}:{line}: {message}"
    return message


def _respond(body: Callable[[], T], describe: Callable[[BaseException], str] = _describe) -> T:
    host._imports = _Celgate()
    try:
        return body()
    except BaseException as error:
        raise Err(_encodable(describe(error))) from None
    finally:
        sys.stdout.flush()
        sys.stderr.flush()


class Guest(exports.Guest):
    def describe(self) -> str:
        return plugin.describe()

    def validate_settings(self, check: str, settings: str) -> None:
        _respond(lambda: plugin.validate_settings(check, settings), str)

    def check(self, check: str, request: str, settings: str) -> str:
        return _respond(lambda: plugin.run_check(check, request, settings))

    def call(self, function: str, arguments: str) -> str:
        return _respond(lambda: plugin.run_function(function, arguments))

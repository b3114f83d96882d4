"""A plugin's checks and functions, and the ABI's four calls on them."""

import inspect
import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass, is_dataclass
from typing import Any, TypeVar, cast, get_type_hints

from ._answers import Finding, Patch
from ._request import Request, read_request
from ._values import cel_type, field_types, from_json, to_json

CheckT = TypeVar("CheckT", bound=Callable[[Request, Any], Iterable[Finding]])
MutationT = TypeVar("MutationT", bound=Callable[[Request, Any], Patch])
FunctionT = TypeVar("FunctionT", bound=Callable[..., Any])


@dataclass
class NoSettings:
    """The settings of a check that takes none."""


@dataclass
class _Check:
    name: str
    settings_type: Any
    run: Callable[[Request, Any], dict[str, Any]]


@dataclass
class _Function:
    name: str
    parameters: list[Any]
    result: Any
    run: Callable[..., Any]


class Plugin:
    """The checks and functions that a module offers."""

    def __init__(self) -> None:
        self._checks: list[_Check] = []
        self._functions: list[_Function] = []

    def check(self, name: str) -> Callable[[CheckT], CheckT]:
        """Adds a check, which a policy uses as `plugin: {name: PLUGIN, check: NAME}`.

        It takes a Request and a dataclass of settings, and returns or yields findings. An empty list
        is a pass, and an exception leaves the verdict to the policy's `failurePolicy`.

        Settings are read when a policy loads, where a missing, mistyped or unknown one is an error.
        To refuse more, raise an exception in `__post_init__`.
        """

        def add(check: CheckT) -> CheckT:
            def run(request: Request, settings: Any) -> dict[str, Any]:
                findings = check(request, settings)
                # A forgotten `return` must not count as a pass.
                if isinstance(findings, (str, dict)) or not isinstance(findings, Iterable):
                    raise TypeError(f"the check '{name}' must return or yield findings, and cannot be async")
                return {"findings": list(findings)}

            self._checks.append(_Check(name, _settings_type(check), run))
            return check

        return add

    def mutation(self, name: str) -> Callable[[MutationT], MutationT]:
        """Adds a check that returns a Patch, for the `mutations` of a MutatingPolicy.

        It may be called on its own output, and must then change nothing.
        """

        def add(mutation: MutationT) -> MutationT:
            def run(request: Request, settings: Any) -> dict[str, Any]:
                patch = mutation(request, settings)
                if not isinstance(patch, Patch):
                    raise TypeError(f"the mutation '{name}' must return a Patch")
                return {"findings": [], "patch": patch.operations}

            self._checks.append(_Check(name, _settings_type(mutation), run))
            return mutation

        return add

    def function(self, function: FunctionT) -> FunctionT:
        """Adds a function, which a rule calls as `plugins.PLUGIN.NAME(…)`.

        Its CEL signature follows from its annotations: bool, int, UInt, float, str, bytes, timedelta,
        datetime, list[T] and dict[str, T]. Any, a dataclass and `T | None` are `dyn`.
        """
        result = get_type_hints(function).get("return", Any)
        self._functions.append(_Function(function.__name__, _parameter_types(function), result, function))
        return function

    # The ABI's calls, JSON in and out, for tests that want just what celgate would get.

    def describe(self) -> str:
        functions = [
            {"name": it.name, "parameters": list(map(cel_type, it.parameters)), "result": cel_type(it.result)}
            for it in self._functions
        ]
        return json.dumps({"checks": [{"name": check.name} for check in self._checks], "functions": functions})

    def validate_settings(self, check: str, settings: str) -> None:
        from_json(_named(self._checks, check).settings_type, json.loads(settings), "")

    def run_check(self, check: str, request: str, settings: str) -> str:
        found = _named(self._checks, check)
        read_settings = from_json(found.settings_type, json.loads(settings), "")
        return _dumps(found.run(read_request(json.loads(request)), read_settings))

    def run_function(self, function: str, arguments: str) -> str:
        found = _named(self._functions, function)
        pairs = enumerate(zip(found.parameters, json.loads(arguments), strict=True), start=1)
        return _dumps(found.run(*(from_json(of, value, f"argument {number}") for number, (of, value) in pairs)))


_NamedT = TypeVar("_NamedT", _Check, _Function)
_dumps = json.JSONEncoder(default=to_json, allow_nan=False).encode


def _named(entries: list[_NamedT], name: str) -> _NamedT:
    for entry in entries:
        if entry.name == name:
            return entry
    raise LookupError(f"the plugin has no '{name}'")


def _parameter_types(function: Callable[..., Any]) -> list[Any]:
    hints = get_type_hints(function)
    return [hints.get(name, Any) for name in inspect.signature(function).parameters]


def _settings_type(check: Callable[..., Any]) -> Any:
    types = _parameter_types(check)
    if len(types) != 2:
        raise TypeError(f"{check.__name__} must take a Request and its settings, which may be NoSettings")
    if is_dataclass(types[1]):
        # This fills a cache while the plugin is built, which spares each call the work.
        field_types(cast(Any, types[1]))
    return types[1]

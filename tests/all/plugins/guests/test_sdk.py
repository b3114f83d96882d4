import unittest
from dataclasses import dataclass
from datetime import datetime, timezone

from celgate_sdk import Plugin, Request, host
from celgate_sdk.testing import FakeHost

POD = {"apiVersion": "v1", "kind": "Pod", "metadata": {"namespace": "a", "name": "b"}}


@dataclass
class Settings:
    names: list[str]
    most: int | None = None

    def __post_init__(self):
        if self.most == 0:
            raise ValueError("most must be positive")


class Sdk(unittest.TestCase):
    def test_a_fake_host_answers_lookups_and_keeps_the_log(self):
        now = datetime(2030, 1, 1, tzinfo=timezone.utc)
        with FakeHost([POD], namespace={"kind": "Namespace"}, now=now) as fake:
            self.assertEqual([host.get("v1", "Pod", "a", "b"), host.get("v1", "Pod", "", "b")], [POD, None])
            self.assertEqual([host.list_objects("v1", "Pod"), host.list_objects("v1", "Pod", "other")], [[POD], []])
            host.log("info", f"{host.namespace()['kind']} {host.now().year}")
        self.assertEqual(fake.logs, ["Namespace 2030"])
        self.assertRaisesRegex(RuntimeError, "with FakeHost", host.namespace)

    def test_a_request_takes_its_names_from_the_object(self):
        request = Request.delete(POD)
        self.assertEqual((request.kind.kind, request.namespace, request.name, request.object), ("Pod", "a", "b", None))

    def test_settings_are_held_to_their_types(self):
        plugin = Plugin()

        @plugin.check("a")
        def check(request: Request, settings: Settings):
            return []

        plugin.validate_settings("a", '{"names": [], "most": null}')
        for settings, reason in [
            ("{}", "missing field `names`"),
            ('{"names": [1]}', r"names\[0\] must be of the type str"),
            ('{"names": [], "most": true}', "most must be of the type int"),
            ('{"names": [], "most": 0}', "most must be positive"),
        ]:
            self.assertRaisesRegex(Exception, reason, plugin.validate_settings, "a", settings)

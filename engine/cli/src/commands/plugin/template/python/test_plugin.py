import unittest

from celgate_sdk import Finding, Request
from plugin import Settings, no_typos


class NoTypos(unittest.TestCase):
    def test_finds_a_mistyped_label(self) -> None:
        request = Request.create({"metadata": {"labels": {"tem": "a", "app": "b"}}})
        typo = Finding("the label 'tem' looks like a typo of 'team'", "metadata.labels.tem")
        self.assertEqual(list(no_typos(request, Settings(labels=["team"]))), [typo])

"""The objects that a test can call, and the way back to the test."""

import json
import os
from typing import Any

objects: list["Scripted"] = []

# Middlewares log to standard output, so the reports take it over and the rest goes to stderr.
_output = os.fdopen(os.dup(1), "w")
os.dup2(2, 1)


class Scripted:
    def __init__(self) -> None:
        self.number = len(objects)
        objects.append(self)

    def report(self, kind: str, value: Any) -> None:
        print(json.dumps([self.number, kind, value]), file=_output, flush=True)

"""Prints the outcome and the name of each test in a JUnit file."""

import sys
from xml.etree import ElementTree

for case in ElementTree.parse(sys.argv[1]).iter("testcase"):
    name = case.get("name")
    if case.find("failure") is not None or case.find("error") is not None:
        print("failed", name)
    elif (skip := case.find("skipped")) is not None:
        print("skipped", name, f"({skip.get('message')})")
    else:
        print("passed", name)

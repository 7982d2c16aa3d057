"""What a program does with memory that it wrote before a dump. This runs inside a session.

A deed is a generator. It prepares up to its first `yield`, where the dump comes. It then acts,
reading as little as it can, so that all deeds act before memory that comes back lazily is there.
At last it yields a check, which can be called any number of times, also after further dumps.
"""

import faulthandler
import importlib
import inspect
import os
import traceback

from . import memory

# The same in all copies of one dump, and new in an interpreter that has started again.
BIRTH = os.urandom(8).hex()
prepared, checks = {}, {}


def deeds_of(module):
    members = vars(importlib.import_module(f".{module}", __name__))
    return {name: each for name, each in members.items() if inspect.isgeneratorfunction(each)}


def prepare(module, group=None):
    faulthandler.enable(2)
    deeds = prepared[group or module] = {name: make() for name, make in deeds_of(module).items()}
    for deed in deeds.values():
        next(deed)


def add_ballast(mib):
    global ballast
    ballast = memory.Area((mib << 20) // memory.PAGE)
    checks["ballast", "ballast"] = ballast.check


def act(who, *groups):
    """`who` is a small number, which makes what this copy writes differ from what others do."""
    memory.sign(who)
    for group in groups or sorted(prepared, key=lambda group: "mappings" not in group):
        for name, deed in prepared.pop(group).items():
            try:
                checks[group, name] = next(deed)
            except Exception as error:
                checks[group, name] = lambda error=error: fail(error)


def fail(error):
    raise error


def check():
    """For each deed that has acted, what is wrong: "" if nothing is."""
    found = {}
    for (group, name), each in sorted(checks.items(), key=lambda item: "ballast" in item[0]):
        found.setdefault(name, "")
        try:
            each()
        except Exception:
            found[name] += f"in {group}: {traceback.format_exc()}"
    return found

#!/usr/bin/env python3
"""An approver: lets Python run only if it imports nothing but a few harmless modules.

It reads runcage's request on standard input. Exit status 0 is yes; what it prints is the reason
for a no. A scan like this catches mistakes, not attacks: the sandbox is what confines the code.
"""

import ast
import json
import sys
from collections.abc import Iterator
from typing import Any

MODULES = {"collections", "csv", "itertools", "json", "math", "re", "statistics"}
HIDE_CODE = {"__import__", "compile", "eval", "exec"}


def scan(name: str, source: str, modules: set[str]) -> Iterator[str]:
    try:
        # As bytes, so that a coding line counts as it will for Python.
        tree = ast.parse(source.encode())
    except (SyntaxError, ValueError):
        yield f"{name} is not Python"
        return
    for node in ast.walk(tree):
        if isinstance(node, ast.Name) and node.id in HIDE_CODE:
            yield f"{name}:{node.lineno} uses {node.id}"
        elif isinstance(node, (ast.Import, ast.ImportFrom)):
            imported = ([node.module or "."] if isinstance(node, ast.ImportFrom)
                        else [alias.name for alias in node.names])
            yield from (f"{name}:{node.lineno} imports {module}" for module in imported
                        if module.split(".")[0] not in modules)


def objections(request: dict[str, Any]) -> Iterator[str]:
    files = request.get("files", [])
    yield from (f"{file['path']} cannot be read: {file['omitted']}"
                for file in files if file["text"] is None)
    sources = {file["path"]: file["text"] or "" for file in files if file["path"].endswith(".py")}
    modules = MODULES | {path.removesuffix(".py") for path in sources}

    command = request["command"]
    scripts = [["python3", path] for path in sources if not path.startswith("-")]
    if "code" in request:
        sources["the code"] = request["code"]
    elif command[:2] == ["python3", "-c"] and len(command) > 2:
        sources["the command"] = command[2]
    elif request["action"] in ("start", "exec") and command and command[:2] not in scripts:
        yield "the command is not python3 with -c or with an input file"
    for name, source in sources.items():
        yield from scan(name, source, modules)


if __name__ == "__main__":
    sys.exit("; ".join(objections(json.load(sys.stdin))) or 0)

"""The markers that tests/selection.toml gives to tests."""

import tomllib
from pathlib import Path


def names_of(nodeid: str) -> set[str]:
    """The entries that would match a test: its file or its function, with or without its case."""
    function, bracket, case = nodeid.removeprefix("tests/").partition("[")
    file = function.partition("::")[0]
    return {file, function, file + bracket + case, function + bracket + case}


class Selection:
    def __init__(self, path: Path) -> None:
        self.entries = {marker: {entry for entries in reasons.values() for entry in entries}
                        for marker, reasons in tomllib.loads(path.read_text()).items()}

    def markers_for(self, nodeid: str) -> list[str]:
        names = names_of(nodeid)
        return [marker for marker, entries in self.entries.items() if entries & names]

    def unmatched(self, nodeids: list[str]) -> list[str]:
        names = set().union(*map(names_of, nodeids))
        return sorted(set().union(*self.entries.values()) - names)

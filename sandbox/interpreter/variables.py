"""Environment variables that come with a cell: "keep=HEX" to stay, "set=HEX" for that cell."""

import os
from typing import Dict, List, Optional

# None removes a variable.
Changes = Dict[str, Optional[str]]


def read(wishes: List[bytes], verb: bytes) -> Changes:
    entries = (os.fsdecode(bytes.fromhex(wish[len(verb):].decode())).partition("=")
               for wish in wishes if wish.startswith(verb))
    return {name: value for name, _, value in entries}


class Variables:
    def __init__(self) -> None:
        self.kept: Changes = {}

    def before(self, wishes: List[bytes]) -> Changes:
        """One that stays is set only once, so that a cell can change it."""
        new = {name: value for name, value in read(wishes, b"keep=").items()
               if self.kept.get(name) != value}
        self.kept.update(new)
        passing = read(wishes, b"set=")
        self.after = {name: self.kept.get(name, os.environ.get(name)) for name in passing}
        return {**new, **passing}

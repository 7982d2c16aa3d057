"""What a cell displays, kept within a limit. Each is a bundle: a map from MIME type to data."""

import binascii
import json
import re
import sys
from typing import Any, Dict, List, Optional, Tuple

Bundle = Dict[str, Any]

MAX_OUTPUTS = 10000
# The host takes no NUL in a string. Only an even number of backslashes can come before its escape.
NUL = r"(?<!\\)((?:\\\\)*)\\u0000"


def simplify(value: Any) -> object:
    """For what JSON has no form of."""
    if isinstance(value, (bytes, bytearray)):
        return binascii.b2a_base64(value, newline=False).decode()
    if isinstance(value, (set, frozenset)):
        return list(value)
    for method in "tolist", "isoformat":
        if hasattr(value, method):
            return getattr(value, method)()
    return repr(value)


ENCODER = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), default=simplify)


def to_json(value: object) -> bytes:
    text = ENCODER.encode(value)
    if not isinstance(value, str):
        # NaN is no JSON, and keys such as 1 and "1" have become the same.
        text = ENCODER.encode(json.loads(text, parse_constant=lambda word: repr(float(word))))
    if "\\u0000" in text:
        text = re.sub(NUL, "\\1\ufffd", text)
    return text.encode("utf-8", "replace")


class Outputs:
    """Unless `is_rich`, the caller shows only text, which then goes to the standard output."""

    def __init__(self, limit: int = 0, is_rich: bool = True) -> None:
        self.limit, self.is_rich = limit, is_rich
        self.clear()

    def clear(self, wait: bool = False) -> None:
        """With `wait`, only when the next one comes."""
        self.is_outdated = wait
        if not wait:
            self.lines: List[Tuple[Optional[str], bytes]] = []
            self.room, self.is_cut = self.limit, False

    def encode(self, bundle: Bundle) -> bytes:
        """One line, without its largest forms if it would not fit."""
        members = {kind: to_json(str(kind)) + b":" + to_json(data) for kind, data in bundle.items()}
        while members and sum(len(each) + 1 for each in members.values()) + 2 > self.room:
            self.is_cut = True
            del members[max(members, key=lambda kind: len(members[kind]))]
        line = b"{" + b",".join(members.values()) + b"}\n" if members else b""
        self.room -= len(line)
        return line

    def add(self, bundle: Bundle, name: Optional[str] = None) -> None:
        if not self.is_rich:
            if "text/plain" in bundle:
                print(bundle["text/plain"], file=sys.stdout, flush=True)
            return
        if self.is_outdated:
            self.clear()
        if len(self.lines) == MAX_OUTPUTS:
            self.is_cut = True
        elif line := self.encode(bundle):
            self.lines.append((name, line))

    def update(self, bundle: Bundle, name: Optional[str]) -> None:
        """One that an earlier cell has displayed is out of reach, and is displayed again."""
        places = [at for at, (other, _) in enumerate(self.lines) if name and other == name]
        for at in places:
            self.room += len(self.lines[at][1])
            self.lines[at] = name, self.encode(bundle)
        if not places:
            self.add(bundle, name)

    def text(self) -> bytes:
        return b"".join(line for _, line in self.lines)

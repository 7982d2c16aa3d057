"""Reading an audit log."""

import json

from .process import wait_until


class AuditLog:
    def __init__(self, path):
        self.path = path

    def __str__(self):
        return str(self.path)

    def lines(self, event=None, **fields):
        """The whole lines so far that have this event and these fields."""
        lines = [json.loads(line) for line in self.path.read_text().split("\n")[:-1]]
        assert all({"time", "id", "event"} <= line.keys() for line in lines)
        wanted = {**fields, **({"event": event} if event else {})}
        return [line for line in lines if all(line.get(k) == v for k, v in wanted.items())]

    def wait_for(self, event, **fields):
        return wait_until(lambda: self.lines(event, **fields), f"{event} {fields} in the log")

    def connections(self, **fields):
        return {(line["host"], line["port"], line["allowed"])
                for line in self.lines("connect", **fields)}

    def left_out(self, event):
        return sum(line["count"] for line in self.lines("limit", limit="audit", of=event))

"""Gives the running containerd exactly the chart's handlers, or leaves it as it was."""

import json
import socket
import time
from dataclasses import dataclass, field

import h2.connection
import h2.events
import h2.exceptions

import config
import node

# Of gRPC: not compressed, two bytes long, `verbose: true`.
STATUS_REQUEST = b"\0\0\0\0\2\x08\1"


def ask_for_status(address: str) -> bytes:
    """The call of the kubelet's own interface, whose answer has the configuration in force."""
    http, answer = h2.connection.H2Connection(), b""
    http.initiate_connection()
    http.send_headers(1, [(":method", "POST"), (":scheme", "http"), (":authority", "localhost"),
                          (":path", "/runtime.v1.RuntimeService/Status"),
                          ("content-type", "application/grpc"), ("te", "trailers")])
    http.send_data(1, STATUS_REQUEST, end_stream=True)
    with socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(10)
        connection.connect(str(node.path(address)))
        while True:
            connection.sendall(http.data_to_send())
            if not (received := connection.recv(1 << 16)):
                return answer
            for event in http.receive_data(received):
                if isinstance(event, h2.events.DataReceived):
                    answer += event.data
                    http.acknowledge_received_data(event.flow_controlled_length, 1)
                elif isinstance(event, (h2.events.StreamEnded, h2.events.StreamReset)):
                    return answer


@dataclass
class Containerd:
    directory: str
    file: str
    address: str
    restart_command: list[str]
    seconds: int
    # What was put back, and why. Each further try would restart containerd twice.
    rejected: dict[str, str] = field(default_factory=dict)

    def read(self) -> str:
        file = node.path(self.file)
        return file.read_bytes().decode(errors="surrogateescape") if file.exists() else ""

    def write(self, text: str) -> None:
        if text:
            node.write(node.path(self.file), text.encode(errors="surrogateescape"))
        else:
            node.path(self.file).unlink(missing_ok=True)

    def handlers(self) -> set[str]:
        return config.handlers_in(self.read())

    def running_handlers(self) -> set[str] | None:
        """The chart's, or None if it does not answer."""
        try:
            answer = ask_for_status(self.address).decode(errors="replace")
            settings, _ = json.JSONDecoder().raw_decode(answer, answer.index('{"containerd":'))
        except (OSError, ValueError, h2.exceptions.H2Error):
            return None
        return {name for name, handler in settings["containerd"]["runtimes"].items()
                if handler.get("runtimePath") == config.shim_in(self.directory)}

    def wait_for(self, wanted: set[str] | None) -> set[str]:
        """With None, any answer will do."""
        deadline = time.monotonic() + self.seconds
        while (found := self.running_handlers()) is None or wanted not in (None, found):
            if time.monotonic() > deadline:
                raise node.Failure(f"after {self.seconds} s, containerd " + (
                    f"does not answer on {self.address}" if found is None
                    else "runs without the change, as if it read another file"))
            time.sleep(0.2)
        return found

    def restart(self) -> None:
        node.run(*self.restart_command, seconds=self.seconds)

    def set_handlers(self, wanted: set[str]) -> None:
        old = self.read()
        try:
            new = config.with_handlers(old, wanted, self.directory)
        except node.Failure as failure:
            raise node.Failure(f"{self.file}: {failure}") from None
        if new in self.rejected:
            raise node.Failure(self.rejected[new])
        if self.wait_for(None) == wanted:
            if new != old:
                self.write(new)
            return
        print(f"restarting containerd, with the handlers: {' '.join(sorted(wanted)) or 'its own'}")
        try:
            self.write(new)
            self.restart()
            self.wait_for(wanted)
        except node.Failure as failure:
            self.rejected[new] = (f"{failure}. {self.file} has been put back; "
                                  "delete this pod to try again")
            self.write(old)
            try:
                self.restart()
            except node.Failure as second:
                print(second)
            raise node.Failure(self.rejected[new]) from None

"""containerd 2.3's start protocol, spoken by hand as its bootstrap.proto describes it."""

import socket
import struct

import pytest

from harness import BUILD, TIMEOUT, execute
from harness.shim import Client, decode, encode

FLAGS = "-namespace", "default", "-address", "/containerd.sock", "-id", "lone"
OPTIONS = encode("runtimeoptions.v1.Options", encode(None, "oci"))
# The log level DEBUG, which is -4.
DEBUG = (1 << 64) - 4


def start(bundle, message, *flags, **options):
    return execute(BUILD / "containerd-shim-runcage-v2", *flags, "start", cwd=bundle.save(), env={},
                   input=message, text=False, **options)


@pytest.mark.parametrize("flags", [(), FLAGS], ids=["alone", "with-flags"])
def test_the_message_names_the_task_and_where_events_go(ctr2, bundle, tmp_path, flags):
    events = tmp_path / "events"
    params = encode("lone", "default", DEBUG, "2.3.0", f"unix://{events}", "/containerd.sock",
                    "/usr/bin/containerd", encode(OPTIONS), "/run/containerd/s")
    answer = decode(start(bundle, params, *flags).stdout)
    assert (answer[1], answer[3]) == (2, b"ttrpc")
    assert start(bundle, b"", *FLAGS).stdout == answer[2], "the flags alone lead to the same shim"

    with socket.create_server(str(events), family=socket.AF_UNIX) as listener, \
            Client(answer[2].decode().removeprefix("unix://")) as client:
        listener.settimeout(TIMEOUT)
        client.call("Create", "lone", bundle.path)
        for method in "Start", "Wait", "Delete", "Shutdown":
            client.call(method, "lone")
        with Client(fileno=listener.accept()[0].detach()) as connection:
            for topic in b"create", b"start", b"exit", b"delete":
                size, stream, _, _ = struct.unpack(">IIBB", connection.read(10))
                envelope = decode(decode(decode(connection.read(size))[3])[1])
                assert (envelope[2], envelope[3]) == (b"default", b"/tasks/" + topic)
                connection.sendall(struct.pack(">IIBB", 0, stream, 2, 0))


@pytest.mark.parametrize("message", [OPTIONS, b"\xff\xff"], ids=["options", "noise"])
def test_other_input_gets_the_older_answer(ctr2, bundle, message):
    address = start(bundle, message, *FLAGS).stdout.decode()
    assert address.startswith("unix://")
    with Client(address.removeprefix("unix://")) as client:
        client.call("Shutdown", "lone")


@pytest.mark.parametrize("message", [b"", encode("lone"), b"\xff\xff"])
def test_without_a_name_from_either_it_does_not_start(ctr2, bundle, message):
    result = start(bundle, message, check=False)
    assert result.returncode == 1 and b"usage" in result.stderr

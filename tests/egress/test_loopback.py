"""Egress to a server on the box's own loopback, which the virtual machine can have too."""

import socket

import pytest

from harness import TIMEOUT


@pytest.mark.parametrize("rootless", [False, True], ids=["root", "user"])
def test_a_sandbox_reaches_a_server_and_the_log_says_so(runtime, user, log, rootless):
    log.path = user.home / f"{log.path.parent.name}.jsonl"
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(TIMEOUT)
        port = server.getsockname()[1]
        # With its final dot, the name is not in the sandbox's own hosts file.
        child = (runtime.as_user(user) if rootless else runtime).spawn(
            "sandbox", "--allow-host", f"localhost:{port}", "--allow-private", "127.0.0.1",
            "--audit", log, "--timeout", 0, "bash", "-c",
            f"for name in other.test localhost localhost.; do cat </dev/tcp/$name/{port}; done")
        for word in b"hello ", b"again":
            with server.accept()[0] as client:
                client.sendall(word)
    assert child.communicate()[0] == "hello again"
    assert log.connections() == {("other.test", None, False), ("localhost", port, True)}
    runtime.assert_clean()


LOCALHOST_CLIENT = """
import socket, sys
def attempt(port):
    try:
        return socket.create_connection(("localhost", int(port))).recv(9)
    except OSError as error:
        return type(error).__name__
for number in range(300):
    socket.gethostbyname(f"n{number}.crowd.test")
with socket.create_server(("127.0.0.1", 0)) as own:
    socket.create_connection(("localhost", own.getsockname()[1]))
print(*map(attempt, sys.argv[1:]))
"""


@pytest.mark.not_in_vm
def test_localhost_opens_only_its_port_and_outlasts_a_crowd_of_names(runtime):
    with socket.create_server(("127.0.0.1", 0)) as allowed, \
            socket.create_server(("127.0.0.1", 0)) as other:
        allowed.settimeout(TIMEOUT)
        ports = [server.getsockname()[1] for server in (allowed, other)]
        sandbox = "sandbox", "--allow-host", f"localhost:{ports[0]}", "--allow-host", "*.crowd.test"
        client = "python3", "-c", LOCALHOST_CLIENT, *ports
        assert runtime(*sandbox, *client).stdout == "ConnectionResetError ConnectionRefusedError\n"

        child = runtime.spawn(*sandbox, "--allow-private", "127.0.0.1", *client)
        with allowed.accept()[0] as connection:
            connection.sendall(b"hi")
        assert child.communicate()[0] == "b'hi' ConnectionRefusedError\n"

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
            f"cat </dev/tcp/other.test/{port}; cat </dev/tcp/localhost./{port}")
        with server.accept()[0] as client:
            client.sendall(b"hello")
    assert child.communicate()[0] == "hello"
    assert log.connections() == {("other.test", None, False), ("localhost", port, True)}
    runtime.assert_clean()

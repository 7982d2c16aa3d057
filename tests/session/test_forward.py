"""session forward: TCP from the host to a session's loopback."""

import hashlib
import os
import random
import signal
import socket
import struct
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from harness import wait_until
from harness.ports import Forward
from harness.process import child_named

# The first line of a connection says what to do. It has no SO_REUSEADDR, to be hard on a dump.
SERVER = """
import contextlib, hashlib, os, socket, struct, sys, threading, time

def serve(peer):
    with peer, peer.makefile("rb") as lines:
        order = lines.readline().strip()
        if order == b"echo":
            while data := lines.read1(1 << 20):
                peer.sendall(data)
        elif order == b"hello":
            peer.sendall(b"hello")
        elif order == b"hash":
            peer.sendall(hashlib.sha256(lines.read()).digest())
        elif order == b"listen":
            peer.shutdown(socket.SHUT_WR)
            heard = lines.read()
            open("heard", "wb").write(heard)
        elif order == b"flood":
            try:
                while True:
                    peer.sendall(bytes(1 << 20))
            except ConnectionError:
                open("heard", "wb").write(b"reset")
        elif order == b"hold":
            peer.sendall(b"!")
            while not os.path.exists("go-on"):
                time.sleep(0.05)
            with contextlib.suppress(OSError):
                lines.read()
            open("heard", "ab").write(b".")
        elif order == b"reset":
            peer.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))

address, port = sys.argv[1], int(sys.argv[2])
listener = socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET)
listener.bind((address, port))
listener.listen(1024)
if os.fork() == 0:
    threading.stack_size(1 << 18)
    while True:
        threading.Thread(target=serve, args=listener.accept()[:1]).start()
"""


def serve(session, port=8000, address="127.0.0.1"):
    session.call("exec", "--", "python3", "-c", SERVER, address, port)
    return session


def order(forward, word, number=0):
    client = forward.connect(number)
    client.sendall(word.encode() + b"\n")
    return client


def rest_of(client):
    with client, client.makefile("rb") as stream:
        return stream.read()


def hello(forward, number=0):
    return rest_of(order(forward, "hello", number))


def kept_alive(forward):
    client = order(forward, "echo")
    assert_echoes(client)
    return client


def assert_echoes(client):
    client.sendall(b"?")
    assert client.recv(1) == b"?"


def assert_reset(client):
    with pytest.raises(ConnectionResetError):
        rest_of(client)


def heard(session):
    return wait_until(lambda: session.sh("cat heard 2>/dev/null || true"))


def carriers(forward):
    pid = forward.process.pid
    return Path(f"/proc/{pid}/task/{pid}/children").read_text().split()


@pytest.fixture
def start(open_session):
    """Returns a session with the server, and a forward to that."""
    forwards = []

    def start(*options, **how):
        session = serve(open_session(*options, **how))
        forwards.append(Forward(session, "0:8000"))
        return session, forwards[-1]
    yield start
    for forward in forwards:
        if forward.process.returncode is None:
            print(forward.stop())  # its warnings, for a test that has failed


@pytest.mark.smoke
def test_it_carries_a_connection_and_ends_with_the_session(start):
    session, forward = start()
    assert forward.lines == [f"127.0.0.1:{forward.port} -> 8000\n"] and forward.port > 0
    assert hello(forward) == b"hello"
    client = kept_alive(forward)
    session.call("close")
    assert_reset(client)
    assert forward.wait() == (0, f"runcage: warning: session {session.id} has ended\n")


def test_bytes_half_closes_and_resets_pass_in_both_directions(start, tier):
    session, forward = start()
    data = random.randbytes(20 << 20)

    client = order(forward, "hash")
    client.sendall(data)
    client.shutdown(socket.SHUT_WR)
    assert rest_of(client) == hashlib.sha256(data).digest()

    with ThreadPoolExecutor() as threads:
        client = order(forward, "echo")
        echo = threads.submit(rest_of, client.dup())
        client.sendall(data)
        client.shutdown(socket.SHUT_WR)
        assert echo.result() == data
        client.close()

    with order(forward, "listen") as client:
        assert client.recv(1) == b""
        client.sendall(b"after the server's end")
    assert heard(session) == "after the server's end"

    for _ in range(30):  # a mistake in the order of closing shows one time in ten
        assert_reset(order(forward, "reset"))
    session.sh("rm heard")
    with order(forward, "flood") as client:
        assert client.recv(1) == b"\0"
        client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    assert heard(session) == "reset"
    wait_until(lambda: not carriers(forward))
    assert forward.stop() == (0, "")


def test_a_stalled_connection_holds_up_no_other_and_no_call(start, tier):
    session, forward = start()
    stalled = [order(forward, "flood") for _ in range(3)] + [forward.connect()]
    clients = [order(forward, "echo") for _ in range(100)]
    for number, client in enumerate(clients):
        client.sendall(b"%d" % number)
        client.shutdown(socket.SHUT_WR)
    assert [int(rest_of(client)) for client in clients] == list(range(100))
    assert session.sh("echo served") == "served"
    assert stalled[0].recv(1) == b"\0"


def test_an_ordinary_user_forwards(start, runtime, user):
    _, forward = start(using=runtime.as_user(user))
    assert hello(forward) == b"hello"


def test_several_ports_and_ipv6_on_either_side(open_session, tier):
    session = serve(serve(open_session()), 8001, "::1")
    forward = Forward(session, "127.0.0.2:0:8000", "[::1]:0:8000", "localhost:0:8001")
    assert [address for address, _ in forward.addresses] == ["127.0.0.2", "::1", "127.0.0.1"]
    assert [hello(forward, number) for number in range(3)] == [b"hello"] * 3
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", forward.port))
    forward.stop()


def test_it_says_when_nothing_listens_and_goes_on(open_session, tier):
    session = open_session()
    forward = Forward(session, "0:8000")
    for _ in range(3):
        with pytest.raises(ConnectionResetError):
            rest_of(forward.connect())
    serve(session)
    assert hello(forward) == b"hello"
    assert forward.stop() == (
        0, f"runcage: warning: nothing listens on port 8000 in session {session.id}\n")


def test_refusals(open_session, runtime, bundle):
    session = open_session()
    for rule in "", "80", "80:0", "80:65536", "65536:80", "-1:80", "http:80", "80:80:":
        assert "is not [ADDRESS:]HOST_PORT:PORT" in session.fails("forward", "--", rule)
    for rule in ":80:80", "::1:80:80", "[::1:80:80", "[]:80:80", "[127.0.0.1]:80:80", "a.b:80:80":
        assert "is not an IPv4 address" in session.fails("forward", rule)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert session.fails("forward", "0:80", f"{port}:80") == (
            f"runcage: listen on 127.0.0.1:{port}: Address already in use\n")
    assert "missing does not exist" in session.named("missing").fails("forward", "0:80")
    plain = runtime.start(bundle.sh("sleep 600"))
    assert "is not a session" in session.named(plain.id).fails("forward", "0:80")
    session("kill", "KILL")
    session.wait_for("stopped")
    assert "is stopped" in session.fails("forward", "0:80")


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_ends_it_with_its_connections(start, how):
    session, forward = start()
    client = kept_alive(forward)
    forward.process.send_signal(how)
    assert_reset(client)
    assert forward.wait() == (-how if how == signal.SIGKILL else 0, "")
    again = Forward(session, f"{forward.port}:8000")
    assert hello(again) == b"hello"
    again.stop()


def test_a_pause_resets_connections_and_the_next_one_wakes_it(start, tier):
    session, forward = start()
    clients = kept_alive(forward), order(forward, "flood")
    assert clients[1].recv(1) == b"\0"
    session.rest()
    for client in clients:
        assert_reset(client)
    with ThreadPoolExecutor(8) as threads:
        assert list(threads.map(hello, [forward] * 8)) == [b"hello"] * 8
    # Whichever side has closed first, that leaves nothing in the way.
    kept_alive(forward).close()
    session.rest()
    session.call("close")
    assert forward.wait()[0] == 0


def test_a_server_that_has_yet_to_see_the_end_of_a_connection_hibernates_and_forks(start):
    session, forward = start()
    clients = [order(forward, "hold") for _ in range(4)]
    assert [client.recv(1) for client in clients] == [b"!"] * 4
    clients[0].sendall(b"unread")
    clients[1].sendall(b"unread")
    clients[1].close()
    clients[2].close()
    session.rest()
    for each in session, session.fork():
        each.sh("touch go-on")
        wait_until(lambda: heard(each) == "....")
    assert hello(forward) == b"hello"


def test_a_forward_that_is_stopped_holds_up_no_pause_or_fork(start):
    session, forward = start()
    client = kept_alive(forward)
    stopped = [forward.process.pid, *map(int, carriers(forward))]
    for pid in stopped:
        os.kill(pid, signal.SIGSTOP)
    copy = session.fork()
    session.rest()
    for pid in stopped:
        os.kill(pid, signal.SIGCONT)
    assert_reset(client)
    to_copy = Forward(copy, "0:8000")
    assert (hello(forward), hello(to_copy)) == (b"hello", b"hello")
    to_copy.stop()


def test_a_connection_that_races_a_hibernation_is_served(start):
    session, forward = start()

    def ask_until(pause):
        while pause.poll() is None:
            assert hello(forward) == b"hello"

    for _ in range(5):
        pause = session.runtime.spawn("pause", "--hibernate", session.id)
        with ThreadPoolExecutor(3) as threads:
            list(threads.map(ask_until, [pause] * 3))
        assert (*pause.communicate(), pause.returncode) == ("", "", 0)
        assert hello(forward) == b"hello"


def test_only_an_open_connection_keeps_it_awake(start, open_session):
    session, forward = start("--idle-pause", "500ms")
    wait_until(lambda: session.paused == "hibernated")
    client = kept_alive(forward)
    # As a clock: in twice the time, another one falls asleep.
    other = open_session("--idle-pause", "1s")
    wait_until(lambda: other.paused)
    assert session.paused is None
    assert_echoes(client)
    client.close()
    wait_until(lambda: session.paused == "hibernated")


def test_what_carries_the_bytes_has_no_privileges(start):
    _, forward = start()
    with kept_alive(forward):
        carrier = child_named(forward.process.pid, "runcage-port")
        status = dict(line.split(":\t") for line in (carrier / "status").read_text().splitlines())
        assert (status["Uid"].split(), int(status["CapPrm"], 16)) == (["65534"] * 4, 0)
        assert (status["Seccomp"], status["NoNewPrivs"]) == ("2", "1")
        kinds = {os.readlink(fd).split(":")[0] for fd in (carrier / "fd").iterdir()}
        assert kinds <= {"socket", "pipe"}


def test_the_session_still_has_no_way_out(start):
    session, forward = start()
    with kept_alive(forward):
        tried = session.call("exec", "--", "python3", "-c", "import socket; print(socket.socket()"
                             f".connect_ex(('127.0.0.1', {forward.port})), socket.if_nameindex())")
    assert tried.stdout == "111 [(1, 'lo')]\n"

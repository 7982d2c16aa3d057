"""Idle tasks with TCP listeners: what wakes them, and what does not."""

import fcntl
import json
import os
import random
import shlex
import signal
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from harness import execute, wait_until
from harness.pod_network import HOST_PYTHON, WEB_SERVER, get
from harness.process import process_status
from harness.shim import Task, annotated

PROBE = {"User_Agent": "kube-probe/1.34"}
GREETER = """
import socket
server = socket.create_server(("", 80))
print("ready", flush=True)
while True:
    with server.accept()[0] as client:
        client.send(b"hello")
"""
# Each of three processes has a listener of its own and one that all share, in an epoll.
WORKERS = """
import os, select, socket
shared = socket.create_server(("", 80))
shared.setblocking(False)
os.fork() and os.fork()
own = socket.create_server(("", 81), reuse_port=True)
listeners = {each.fileno(): each for each in (shared, own)}
poller = select.epoll()
for each in listeners:
    poller.register(each, select.EPOLLIN)
print("ready", flush=True)
while True:
    for number, _ in poller.poll():
        try:
            with listeners[number].accept()[0] as client:
                client.recv(1)
                client.send(b"%d" % os.getpid())
        except BlockingIOError:
            pass
"""


class Server(Task):
    def __init__(self, ctr, network, program=WEB_SERVER, *arguments, period="300ms"):
        self.network = network
        self.address = network.address
        command = shlex.join(["exec", "python3", "-I", "-S", "-c", program, *arguments])
        super().__init__(ctr, command, "--runtime-config-path=networked", network.flag,
                         *HOST_PYTHON, *annotated(idle_pause=period))
        self.state = Path("/run/runcage") / self.id
        self.wait_for_output("ready")

    @property
    def hibernation(self):
        return json.loads((self.state / "state.json").read_text()).get("hibernation", {})

    def wait_to_doze(self, meanwhile=lambda: None):
        """Returns its keeper's pid, which is another after each wake."""
        wait_until(lambda: self.hibernation.get("asleep") or meanwhile(), "it to doze")
        wait_until(lambda: not (self.state / "awake").exists(), "the shim to know")
        return self.hibernation["holder"]["pid"]

    def dozes_with(self, keeper):
        now = self.hibernation
        return now.get("asleep") and now["holder"]["pid"] == keeper

    def wait_for_reason(self, word):
        def reason():
            try:
                return (self.state / "awake").read_text()
            except FileNotFoundError:
                return None
        wait_until(lambda: reason() == word, f"it to stay awake for: {word}")

    def listeners(self):
        """The queue and the backlog of each."""
        rows = execute("nsenter", f"--net={self.network.path}", "ss", "-Hltn").stdout.splitlines()
        return [tuple(map(int, row.split()[1:3])) for row in rows]

    def sentries(self):
        shim = self.shim_pid
        return [child for child in Path(f"/proc/{shim}/task/{shim}/children").read_text().split()
                if process_status(child)["Name"] == "runcage-sentry"]


@pytest.fixture
def serve(host, ctr2):
    return lambda *program, **options: Server(ctr2, host.pod, *program, **options)


@pytest.mark.in_vm
def test_a_connection_wakes_it_and_it_sees_who_called(host, serve):
    server = serve(WEB_SERVER, "both")
    pod, neighbour = host.pod, host.neighbour
    words = set()
    for count, (caller, address, seen) in enumerate([
            (neighbour, pod.address, f"::ffff:{neighbour.address}"),
            (neighbour, pod.address6, neighbour.address6),
            (host, pod.address, f"::ffff:{host.address}"),
            (pod, "127.0.0.1", "::ffff:127.0.0.1"), (pod, "::1", "::1")], 1):
        server.wait_to_doze()
        assert server.status == "RUNNING"
        answer = get(caller.connect(address))
        assert (answer["count"], answer["peer"]) == (count, seen)
        words.add(answer["word"])
    assert len(words) == 1


def test_a_hundred_at_once_fit_into_a_backlog_of_five(host, serve):
    server = serve()
    assert server.listeners() == [(0, 5)]
    server.wait_to_doze()
    with ThreadPoolExecutor(100) as threads:
        # The first one wakes it, and the rest are to come while it still sleeps.
        lock = os.open(server.state, os.O_RDONLY)
        try:
            fcntl.flock(lock, fcntl.LOCK_EX)
            connections = list(threads.map(host.neighbour.connect, [server.address] * 100))
            assert server.hibernation.get("asleep")
        finally:
            os.close(lock)
        answers = threads.map(get, connections)
        assert sorted(answer["count"] for answer in answers) == list(range(1, 101))
    with host.connect(server.address):
        wait_until(lambda: server.listeners() == [(0, 5)], "its own backlog")


def test_requests_that_race_the_dump_are_all_answered(host, serve):
    """Each goes out when CRIU has started, or a seeded moment later."""
    server = serve(period="100ms")
    moments = random.Random(16)
    for count in range(1, 13):
        log = server.state / "dump.log"
        wait_until(lambda: log.exists() or server.hibernation.get("asleep"), "a dump")
        time.sleep(moments.choice([0, 0.01, 0.03, 0.1]))
        connection = host.neighbour.connect(server.address)
        assert get(connection)["count"] == count
        log.unlink(missing_ok=True)


def test_probes_neither_wake_it_nor_keep_it_awake(host, serve):
    server = serve(WEB_SERVER, "both", period="2s")

    def probe(address=server.address):
        host.connect(address).close()
        answer = get(host.connect(address), "/health", **PROBE)
        time.sleep(0.4)
        return answer

    keeper = server.wait_to_doze(meanwhile=lambda: probe() and None)
    assert [probe(), probe(host.pod.address6), probe()] == [None] * 3
    wait_until(lambda: server.listeners()[0][0] == 0, "the queue to be empty")
    assert server.dozes_with(keeper)
    status = process_status(*server.sentries())
    assert (status["Uid"].split()[1], int(status["CapEff"], 16), status["Seccomp"]) == (
        "65534", 0, "2")
    assert get(host.connect(server.address))["count"] == 1


def test_what_only_looks_like_a_probe_reaches_the_server(host, serve):
    server = serve()
    for caller, address in (host.neighbour, server.address), (host.pod, "127.0.0.1"):
        server.wait_to_doze()
        assert get(caller.connect(address), **PROBE)["word"]
    keeper = server.wait_to_doze()
    host.neighbour.connect(server.address).close()
    wait_until(lambda: not server.dozes_with(keeper), "it to wake")


def test_a_server_that_speaks_first_is_heard(host, serve):
    server = serve(GREETER)
    for caller, has_finished in (host.neighbour, False), (host, False), (host, True):
        server.wait_to_doze()
        with caller.connect(server.address) as client:
            if has_finished:
                client.shutdown(socket.SHUT_WR)
            assert client.recv(9) == b"hello"


@pytest.mark.parametrize("path, headers", [("/", {}), ("/failing", PROBE)])
def test_light_use_and_a_failing_probe_keep_it_awake(host, serve, path, headers):
    """The sentry hangs up at each, and the quiet spell begins again with the next sentry."""
    server = serve(period="8s")
    first, = wait_until(server.sentries, "a sentry")
    wait_until(lambda: process_status(first)["Seccomp"] == "2", "it to stand")
    get(host.connect(server.address), "/health", **PROBE)
    assert server.sentries() == [first]
    get(host.connect(server.address), path, **headers)
    server.wait_for_reason("used")
    wait_until(lambda: not Path("/proc", first).exists(), "the sentry to end")


def test_an_open_connection_keeps_it_awake_until_it_ends(host, serve):
    server = serve()
    server.wait_to_doze()
    with host.neighbour.connect(server.address) as client:
        server.wait_for_reason("connection")
        assert get(client)["count"] == 1
    server.wait_to_doze()


def test_a_socket_that_would_not_wake_it_keeps_it_awake(serve):
    serve("import socket; udp = socket.socket(type=socket.SOCK_DGRAM)" + GREETER).wait_for_reason(
        "socket")


def test_listeners_of_several_processes(host, serve):
    server = serve(WORKERS)
    wait_until(lambda: len(server.listeners()) == 4, "all three")

    def ask(port):
        with host.neighbour.connect(server.address, port) as client:
            client.send(b"?")
            return client.recv(9)

    server.wait_to_doze()
    assert ask(80)
    server.wait_to_doze()
    assert len({ask(81) for _ in range(60)}) == 3


@pytest.mark.parametrize("pauser", ["containerd", "runcage"])
def test_what_is_paused_on_purpose_stays_paused(host, serve, node, pauser):
    server = serve()
    keeper = server.wait_to_doze()
    if pauser == "runcage":
        node("pause", server.id)
    else:
        server("pause")
    client = host.neighbour.connect(server.address)
    client.send(b"GET / HTTP/1.0\r\n\r\n")
    # Another task takes longer to doze and wake than this one would to wake.
    witness = Server(server.ctr, host.neighbour)
    witness.wait_to_doze()
    assert get(host.connect(witness.address))
    assert server.status == "PAUSED" and server.dozes_with(keeper)
    server("resume")
    with client:
        assert client.recv(12) == b"HTTP/1.0 200"


def test_it_wakes_and_listens_again_if_its_keeper_is_killed(host, serve):
    server = serve(period="1s")
    word = get(host.connect(server.address))["word"]
    keeper = server.wait_to_doze()
    os.kill(keeper, signal.SIGKILL)
    wait_until(lambda: not server.dozes_with(keeper), "it to wake")
    assert get(host.neighbour.connect(server.address))["word"] == word


def test_it_wakes_without_its_sentry(host, serve):
    server = serve()
    keeper = server.wait_to_doze()
    os.kill(int(*server.sentries()), signal.SIGSTOP)
    assert get(host.connect(server.address), **PROBE)["count"] == 1
    assert not server.dozes_with(keeper)


def test_a_refused_connection_wakes_a_server_that_has_yet_to_listen(host, serve):
    server = serve('import time; print("ready", flush=True); time.sleep(1)' + GREETER)
    server.wait_to_doze()

    def greeting():
        try:
            with host.connect(server.address) as client:
                return client.recv(9)
        except ConnectionRefusedError:
            return None
    assert wait_until(greeting, "it to listen") == b"hello"


def test_one_container_of_a_pod_can_be_kept_awake(ctr2):
    def named(name):
        return Task(ctr2, "sleep 1000", f"--annotation=io.kubernetes.cri.container-name={name}",
                    *annotated(**{"idle_pause": "200ms", "idle_pause.setup": "0"}))

    def sleeps(task):
        state = json.loads(Path(f"/run/runcage/{task.id}/state.json").read_text())
        return state.get("hibernation", {}).get("asleep")

    setup, main = named("setup"), named("main")
    wait_until(lambda: sleeps(main), "the other to doze")
    assert not sleeps(setup)

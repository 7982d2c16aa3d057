"""What egress carries, what it refuses, and what its processes can do."""

import os
import signal
import textwrap
from pathlib import Path

import pytest

from harness import wait_until

PRELUDE = """
import hashlib, http.client, os, socket, ssl, threading, time
def attempt(action):
    try:
        return action()
    except (OSError, http.client.HTTPException) as error:
        return type(error).__name__
def talk(host, port, said=b"ping"):
    with socket.create_connection((host, port), 30) as server:
        server.sendall(said)
        return server.recv(99).decode()
def get(host, port=80, **headers):
    client = http.client.HTTPConnection(host, port, 30)
    client.request("GET", "/hello", headers=headers)
    return client.getresponse().read().decode().strip()
"""


@pytest.fixture
def python(host_bundle):
    """Runs code in a container, and returns the words that it printed."""
    def run(runtime, code):
        host_bundle.args("python3", "-c", PRELUDE + textwrap.dedent(code))
        return runtime.run(host_bundle).stdout.split()
    return run


def test_all_else_fails_at_once(allowing, site, log, python, oci, host_bundle):
    code = f"""
        def datagram(host):
            with socket.socket(type=socket.SOCK_DGRAM) as server:
                server.settimeout(30)
                server.connect((host, 7))
                server.send(b"ping")
                return server.recv(9).decode()
        print(attempt(lambda: talk("allowed.test", 7)), attempt(lambda: talk("other.test", 7)),
              attempt(lambda: get("allowed.test", 8080)),
              attempt(lambda: talk("{site.address}", 7)),
              attempt(lambda: datagram("{site.address}")),
              attempt(lambda: datagram("allowed.test")))
    """
    assert python(allowing("allowed.test:7"), code) == [
        "ping", "gaierror", "ConnectionRefusedError", "OSError", "OSError",
        "ConnectionRefusedError"]
    assert log.connections(protocol=None) == {
        ("allowed.test", 7, True), ("other.test", None, False), ("allowed.test", 8080, False),
        (site.address, 7, False)}
    assert log.connections(protocol="udp") == {(site.address, 7, False), ("allowed.test", 7, False)}
    assert set(site.seen("dns")) == {"allowed.test"}

    host_bundle.without_namespace("network").bind("/etc/resolv.conf", "/etc/resolv.conf")
    assert python(oci, code) == ["ping", "ping", "hello", "ping", "ping", "ping"]


def test_the_container_has_no_route(allowing, bundle):
    script = "ls /sys/class/net; tail -n +2 /proc/net/route; wget -qO- allowed.test/hello"
    assert allowing("allowed.test").sh(bundle, script) == "lo\nhello"


def test_a_wildcard_covers_subdomains(allowing, site, python):
    assert python(allowing("*.wild.test"), """
        for name in "a.wild.test", "B.c.wild.test.", "wild.test", "awild.test":
            print(attempt(lambda: get(name)))
        for number in range(300):  # more than there are listeners
            socket.gethostbyname(f"n{number}.wild.test")
        print(get("n299.wild.test"), get("a.wild.test"))
    """) == ["hello", "hello", "gaierror", "gaierror", "hello", "hello"]
    assert set(site.seen("dns")) == {"a.wild.test", "b.c.wild.test", "n299.wild.test"}


def test_a_private_address_needs_its_range(allowing, site, log, python):
    code = "print(attempt(lambda: get('allowed.test')), attempt(lambda: get('listed.test')))"
    hosts = "allowed.test", "listed.test"
    for ranges in [], ["10.77.0.201"]:
        assert python(allowing(*hosts, allowPrivate=ranges), code) == ["ConnectionResetError"] * 2
    assert not site.seen("http")
    assert {(line["address"], line["reason"]) for line in log.lines("connect", allowed=False)} == {
        (site.address, "the address is not globally reachable")}
    assert not log.lines("connect", allowed=True)
    assert python(allowing(*hosts, allowPrivate=[site.address]), code) == ["hello"] * 2
    assert "listed.test" not in site.seen("dns")


def test_a_name_that_is_missing_or_a_port_that_is_closed(allowing, site, log, python):
    assert python(allowing("missing.test", "allowed.test:9"), """
        print(attempt(lambda: get("missing.test")), attempt(lambda: get("allowed.test", 9)))
    """) == ["ConnectionResetError"] * 2
    assert set(site.seen("dns")) == {"missing.test", "allowed.test"}
    assert log.lines("connect", host="missing.test", allowed=False)
    assert log.lines("connect", port=9, allowed=True, reason="Connection refused")


def test_another_http_host_is_refused(allowing, site, log, python):
    assert python(allowing("allowed.test", "other.test"), """
        print(attempt(lambda: get("allowed.test", Host="other.test")))
        client = http.client.HTTPConnection("allowed.test")
        def again(host):
            client.request("GET", "/hello", headers={"Host": host})
            return client.getresponse().read().decode()
        print(again("allowed.test"), again("Allowed.test:80"), attempt(lambda: again("other.test")))
    """) == ["ConnectionResetError", "hello", "hello", "ConnectionResetError"]
    assert "other.test" not in site.seen("http")
    assert len(log.lines("connect", host="other.test", port=80, allowed=False)) == 2


def test_another_tls_name_is_refused(allowing, site, log, python):
    assert python(allowing("allowed.test"), """
        context = ssl._create_unverified_context()
        def greet(name):
            with socket.create_connection(("allowed.test", 443)) as server:
                return context.wrap_socket(server, server_hostname=name).version()
        print(greet("allowed.test"), attempt(lambda: greet("other.test")))
    """) == ["TLSv1.3", "ConnectionResetError"]
    assert site.seen("tls") == ["allowed.test"]
    assert log.lines("connect", host="other.test", reason="the TLS server name differs")


def test_an_odd_dns_query_gets_an_error_and_not_silence(allowing, python):
    assert python(allowing("allowed.test"), """
        with socket.socket(type=socket.SOCK_DGRAM) as resolver:
            resolver.settimeout(30)
            resolver.connect((open("/etc/resolv.conf").read().split()[1], 53))
            resolver.send(b"id" + bytes(10))
            print(resolver.recv(99)[3] & 15)
    """) == ["1"]


def test_a_server_may_speak_first_and_a_client_may_stop_first(allowing, python):
    assert python(allowing("allowed.test:25"), """
        for _ in range(2):
            with socket.create_connection(("allowed.test", 25), 30) as server:
                print(server.recv(99).decode())
                server.sendall(b"QUIT\\n")
                server.shutdown(socket.SHUT_WR)
                print(server.makefile().read())
    """) == ["220", "ready", "QUIT", "bye"] * 2


def test_bulk_data_arrives_whole(allowing, python):
    assert python(allowing("allowed.test"), """
        client = http.client.HTTPConnection("allowed.test")
        data = os.urandom(8 << 20)
        for body in data, (data[at:at + 70001] for at in range(0, len(data), 70001)):
            client.request("POST", "/", body)
            print(client.getresponse().read().decode() == hashlib.sha256(data).hexdigest())
        client.request("GET", "/mebibytes/64")
        print(client.getresponse().read() == bytes(range(256)) * 4096 * 64)
    """) == ["True"] * 3


def test_connections_are_bounded_and_a_stalled_one_holds_up_no_other(allowing, log, python):
    assert python(allowing("allowed.test:7", "allowed.test"), """
        stalled = socket.create_connection(("allowed.test", 80))
        stalled.sendall(b"GET /mebibytes/9999 HTTP/1.1\\r\\n\\r\\n")
        servers = [socket.create_connection(("allowed.test", 7), 30) for _ in range(255)]
        print(attempt(lambda: talk("allowed.test", 7)) == "ping")
        for server in servers:
            server.sendall(b"x")
        print(sum(server.recv(1) == b"x" for server in servers))
        servers[0].shutdown(socket.SHUT_WR)
        servers[0].makefile().read()
        print(talk("allowed.test", 7))
    """) == ["False", "255", "ping"]
    assert log.lines("connect", reason="too many connections are open")


def test_a_server_that_hangs_keeps_no_place_once_its_client_is_gone(allowing, python):
    assert python(allowing("allowed.test:8", "allowed.test:7"), """
        for _ in range(256):
            with socket.create_connection(("allowed.test", 8), 30) as server:
                server.shutdown(socket.SHUT_WR)
                server.recv(1)  # closing with the rest unread resets it, as a probe would later
        print(talk("allowed.test", 7))
    """) == ["ping"]


def test_what_a_container_sends_last_goes_out(allowing, site, log, python):
    python(allowing("allowed.test:7"), """
        socket.create_connection(("allowed.test", 7)).sendall(b"last words")
        os._exit(0)
    """)
    assert log.connections() == {("allowed.test", 7, True)}
    wait_until(lambda: site.seen("echo") == ["last words"], "the last words")


def test_the_helpers_have_no_privileges_and_end_with_the_container(allowing, bundle):
    runtime = allowing("allowed.test", audit=None)
    container = runtime.start(bundle.args("sleep", "infinity"))
    pids = runtime.snapshot.added_processes()
    for name, network in ("runcage-relay", container.pid), ("runcage-dialer", "self"):
        process = Path(f"/proc/{pids[name]}")
        status = dict(line.split(":\t") for line in (process / "status").read_text().splitlines())
        assert {status[f"Cap{kind}"] for kind in ("Prm", "Eff", "Bnd", "Inh", "Amb")} == {"0" * 16}
        assert set(status["Uid"].split() + status["Gid"].split()) == {"65534"}
        assert (status["NoNewPrivs"], status["Seccomp"]) == ("1", "2")
        assert (process / "ns/net").readlink() == Path(f"/proc/{network}/ns/net").readlink()
        assert {str(fd.readlink()).partition(":")[0] for fd in (process / "fd").iterdir()} <= {
            "socket", "/dev/null", "/dev/urandom"}
    container("kill", "KILL")
    wait_until(lambda: not runtime.snapshot.added_processes(), "the helpers to end")


def test_without_its_helper_a_container_has_no_way_out(allowing, bundle):
    runtime = allowing("allowed.test")
    container = runtime.start(bundle.args("sleep", "infinity"))
    assert container.sh("wget -qO- allowed.test/hello") == "hello"
    os.kill(runtime.snapshot.added_processes()["runcage-dialer"], signal.SIGKILL)
    assert container.sh("wget -qO- allowed.test/hello || echo failed") == "failed"
    container.delete()
    runtime.assert_clean()


def test_it_dials_from_the_engines_network(allowing, site, bundle, tmp_path):
    (tmp_path / "hosts").write_text(f"{site.address} added.test\n10.77.0.9 kept.test\n")
    bundle.namespace("network", site.namespace).bind(tmp_path / "hosts", "/etc/hosts")
    script = "wget -qO- added.test/hello; cat /etc/hosts; ls /sys/class/net"
    assert allowing("added.test").sh(bundle, script) == "hello\n10.77.0.9 kept.test\nlo"
    assert site.seen("http", "peer") == [site.address]


def test_each_address_of_a_name_is_judged_and_tried_in_turn(allowing, site, log, bundle, tmp_path):
    (tmp_path / "hosts").write_text("".join(  # not allowed, nobody listens, not allowed, the site
        f"{address} many.test\n" for address in ("127.0.0.2", "127.0.0.3", "::1", site.address)))
    bundle.namespace("network", site.namespace).bind(tmp_path / "hosts", "/etc/hosts")
    runtime = allowing("many.test", allowPrivate=["127.0.0.3", site.address])
    assert runtime.sh(bundle, "wget -qO- many.test/hello") == "hello"
    assert [line["address"] for line in log.lines("connect")] == [site.address]


def test_in_a_user_namespace(allowing, bundle):
    script = "wget -qO- allowed.test/hello"
    assert allowing("allowed.test").sh(bundle.user_namespace(), script) == "hello"


def test_as_an_ordinary_user(runtime, site, user):
    result = runtime.as_user(user)(
        "sandbox", "--allow-host", "allowed.test", "--allow-private", site.range, "--",
        "sh", "-c", "curl -s allowed.test/hello; curl -s other.test/hello || echo refused")
    assert result.stdout == "hello\nrefused\n"
    runtime.assert_clean()


@pytest.mark.parametrize("profile, words", [
    ({"allowHosts": ["https://a.test"]}, 'allowed host "https://a.test"'),
    ({"allowHosts": ["a.test"], "allowPrivate": ["10/8"]}, 'allowed private range "10/8"'),
    ({"allowHosts": ["a.test"], "extends": "networked"}, '"network": "none"'),
])
def test_a_bad_profile_is_refused(runtime, bundle, profile, words):
    assert words in runtime.under(profile).refuses(bundle)


def test_a_bad_option_is_refused(runtime):
    result = runtime("sandbox", "--allow-host", "a.test:http", "--", "true", check=False)
    assert result.returncode == 125 and '"a.test:http"' in result.stderr
    runtime.assert_clean()

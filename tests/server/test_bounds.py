"""Heads, bodies, connections and sandboxes are bounded, and a slow client holds up nobody."""

import base64
import contextlib
import gzip
import resource

from harness import wait_until
from harness.server import envelope, read_envelope

MAX_CONNECTIONS = 1024


def head(server, path, *fields, key=0):
    return "\r\n".join([f"POST {path} HTTP/1.1", "Host: localhost",
                        f"X-API-Key: {server.keys[key]}", *fields, "", ""]).encode()


def status_of(connection):
    return int(connection.recv(4096).split()[1])


def test_a_large_head_or_body_is_refused_before_it_is_all_there(serve):
    server = serve()
    chunk = b"10000\r\n" + b" " * 0x10000 + b"\r\n"
    for sent, status in [
            (head(server, "/sandboxes", "Content-Length: 2000000"), 413),
            (head(server, "/execute", "Content-Length: 20000000"), 413),
            (head(server, "/sandboxes", "Transfer-Encoding: chunked") + chunk * 17, 413),
            (head(server, "/sandboxes", "Content-Length: -1"), 400)]:
        with server.connect() as connection:
            connection.sendall(sent)
            assert status_of(connection) == status
    server("POST", "/sandboxes", {"metadata": {"a": "b" * 40000}}).expect(413)
    for body in b"{", b"[]", b'{"timeout": -1}', b'{"timeout": "5"}', b'{"envVars": {"a=": ""}}':
        assert server("POST", "/sandboxes", body).expect(400).json["code"] == 400
    with server.connect() as connection, contextlib.suppress(ConnectionError):
        connection.sendall(head(server, "/sandboxes", f"Long: {'x' * 300000}"))
        assert connection.recv(12) in (b"HTTP/1.1 431", b"")
    assert not server.ids()


def test_clients_that_send_nothing_make_room_and_are_cut(serve):
    resource.setrlimit(resource.RLIMIT_NOFILE, [resource.getrlimit(resource.RLIMIT_NOFILE)[1]] * 2)
    server = serve()
    with contextlib.ExitStack() as stack:
        slow = [stack.enter_context(server.connect()) for _ in range(MAX_CONNECTIONS + 20)]
        slow[-1].sendall(b"GET /v2/sandboxes HTTP/1.1\r\nHo")
        assert server.ids() == set()
        assert slow[0].recv(1) == b"" and slow[-1].recv(1) == b""


def test_one_key_has_at_most_half_of_the_connections(serve):
    resource.setrlimit(resource.RLIMIT_NOFILE, [resource.getrlimit(resource.RLIMIT_NOFILE)[1]] * 2)
    server = serve()
    with contextlib.ExitStack() as stack:
        for key in 0, 1:
            server("GET", "/v2/sandboxes", key=key).expect(200)
            wait_until(lambda: len(server.children("runcage-worker")) == key * MAX_CONNECTIONS // 2)
            waiting = [stack.enter_context(server.connect()) for _ in range(MAX_CONNECTIONS // 2)]
            for connection in waiting:
                connection.sendall(head(server, "/mcp", "Content-Length: 9",
                                        "Expect: 100-continue", key=key))
            assert {status_of(connection) for connection in waiting} == {100}
            server("GET", "/v2/sandboxes").expect(503 if key else 429)
    wait_until(lambda: server("GET", "/v2/sandboxes").status == 200)


def test_a_key_has_a_quota_and_the_server_a_capacity(serve):
    server = serve("--quota", 2, "--capacity", 3)
    first, _ = server.create(), server.create()
    for path in "/sandboxes", f"/sandboxes/{first.id}/fork", f"/sandboxes/{first.id}/snapshots":
        assert "quota of 2" in server("POST", path, {}).expect(429).json["message"]
    server.create(key=1)
    server("POST", "/sandboxes", {}, key=1).expect(503)
    first.control("DELETE").expect(204)
    server.create(key=1)


def test_a_command_waits_for_a_slow_reader_and_not_for_one_that_has_left(serve):
    sandbox = serve().create()
    script = "head -c 30000000 /dev/zero; touch done"
    stream, _ = sandbox.start(script)
    wait_until(lambda: "pipe_write" in sandbox.sh("cat /proc/[0-9]*/wchan 2>/dev/null; true"))
    assert sandbox.sh("ls") == ""
    size = 0
    while "data" in (event := read_envelope(stream)["event"]):
        size += len(base64.b64decode(event["data"]["stdout"]))
    assert size == 30000000 and sandbox.sh("ls; rm done") == "done"
    sandbox.start(script)[0].close()
    wait_until(lambda: sandbox.sh("ls") == "done")


def test_an_upload_that_fails_leaves_the_old_file(serve):
    server = serve(templates={"base": {"disk": "4M"}})
    sandbox = server.create()
    sandbox.write("file", b"old").expect(200)
    bomb = gzip.compress(bytes(50 << 20), 1)
    packed = {"Content-Encoding": "gzip"}
    sandbox("POST", "/files?path=file", bomb, headers=packed).expect(507)
    sandbox("POST", "/files?path=file", bomb[:300], headers=packed).expect(400)
    sandbox("POST", "/files", b'--b\r\nContent-Disposition: form-data; filename="file"\r\n\r\nha',
            headers={"Content-Type": "multipart/form-data; boundary=b"}).expect(400)
    with server.connect() as connection:
        connection.sendall(head(server, "/files?path=file", f"E2b-Sandbox-Id: {sandbox.id}",
                                "Content-Length: 100") + b"half")
        wait_until(lambda: len(sandbox.sh("ls -A").split()) == 2, "the draft")
        sandbox.control("POST", "/pause").expect(204)
    assert sandbox.status == "hibernated"
    sandbox.control("POST", "/connect").expect(201)
    assert sandbox.sh("ls -A; cat file") == "file\nold"


def test_input_is_streamed_and_a_watcher_is_asked(serve):
    """As Python's SDK does it, which npm's cannot show."""
    sandbox = serve().create()

    def ask(method, **message):
        return sandbox("POST", f"/filesystem.Filesystem/{method}", message)

    watcher = ask("CreateWatcher", path=".", includeEntry=True).expect(200).json
    stream, pid = sandbox.start("head -n 2 >heard; exec sleep 1000", stdin=True)
    pieces = [{"start": {"process": {"pid": pid}}}, {"data": {"input": {"stdin": "YQo="}}},
              {"keepalive": {}}, {"data": {"input": {"stdin": "Ygo"}}}]
    sandbox("POST", "/process.Process/StreamInput", map(envelope, pieces)).expect(200)
    wait_until(lambda: sandbox.sh("cat heard; true") == "a\nb")
    sandbox("POST", "/process.Process/SendSignal",
            {"process": {"pid": pid}, "signal": "SIGNAL_SIGTERM"}).expect(200)
    assert read_envelope(stream)["event"]["end"]["status"] == "signal: SIGTERM"
    events = []
    wait_until(lambda: events.extend(ask("GetWatcherEvents", **watcher).json["events"])
               or len(events) > 1)
    assert [(each["type"], each["entry"]["name"]) for each in events[:2]] == [
        ("EVENT_TYPE_CREATE", "heard"), ("EVENT_TYPE_WRITE", "heard")]
    assert "CREATE" not in ask("GetWatcherEvents", **watcher).body.decode()
    assert sandbox("POST", "/process.Process/List", {}).json == {"processes": []}
    ask("RemoveWatcher", **watcher).expect(200)
    wait_until(lambda: ask("GetWatcherEvents", **watcher).status == 404)

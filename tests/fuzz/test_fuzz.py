"""A short seeded run of each fuzzer. RUNCAGE_FUZZ_SECONDS=600 makes it a long, random one."""

import json
import os
import re
import ssl
import struct

import pytest

from harness import TOP, default_config, execute, frames, program
from harness.podman_profile import podman_seccomp

SECONDS = int(os.environ.get("RUNCAGE_FUZZ_SECONDS", 0))
# For a short run, the optimiser costs more time than it saves.
SANITIZERS = ["-gline-tables-only", "-O1" if SECONDS else "-O0",
              "-fsanitize=address,undefined", "-fno-sanitize-recover=all"]


@pytest.fixture(scope="session")
def fuzzer(session_path):
    """The library is built again by clang, whose warnings are errors too."""
    folder = session_path / "fuzz"
    folder.mkdir()
    flags = " ".join([*SANITIZERS, "-fsanitize=fuzzer-no-link", "-fasynchronous-unwind-tables"])
    execute(TOP / "configure", "-q", "--enable-werror", f"CC={program('clang')}", f"CFLAGS={flags}",
            "CPPFLAGS=-D_FORTIFY_SOURCE=0", "--disable-dependency-tracking",
            cwd=folder, timeout=600)
    execute("make", f"-j{os.cpu_count()}", "library", cwd=folder, timeout=1200)
    execute(program("clang"), *SANITIZERS, "-fsanitize=fuzzer", "-std=gnu11", "-D_GNU_SOURCE",
            f"-I{TOP}", *TOP.glob("tests/fuzz/*.c"), *TOP.glob("server/front/parse/*.c"),
            "libruncage.a", "-lyajl", "-lprotobuf-c", "-lnettle", "-o", "fuzzer", cwd=folder,
            timeout=600)
    return folder / "fuzzer"


def client_hello():
    outgoing = ssl.MemoryBIO()
    client = ssl.create_default_context().wrap_bio(ssl.MemoryBIO(), outgoing, False, "example.test")
    with pytest.raises(ssl.SSLWantReadError):
        client.do_handshake()
    return outgoing.read()


def samples(name):
    return [path.read_text() for path in sorted(TOP.glob(f"tests/unit/stored/*/*/{name}"))]


def write_dictionary(path):
    """The keys and words of the formats, which are looked up in tables and so hard to guess."""
    sources = [*TOP.glob("spec/*.c"), *TOP.glob("runtime/plan/*.c"),
               TOP / "runtime/state/record.c", TOP / "runtime/checkpoint/manifest.c"]
    words = {word for source in sources for word in re.findall(r'"([\w./=-]{2,48})"',
                                                               source.read_text())}
    path.write_text("".join(f'"{word}"\n"\\"{word}\\":"\n' for word in sorted(words)))


def config_seeds(*_):
    yield from samples("config.json")
    config = default_config()
    yield json.dumps(config)
    config["mounts"].append({"destination": "/v", "source": "/s", "options": ["rbind", "rro"]})
    config["annotations"] = {"org.runcage.memory": "1.5G", "org.runcage.cpus": "0.5"}
    config["linux"]["resources"].update(memory={"limit": 1 << 30}, unified={"pids.max": "max"})
    config["linux"]["sysctl"] = {"net.ipv4.ip_forward": "1"}
    config["linux"]["seccomp"] = podman_seccomp()
    del config["linux"]["seccomp"]["syscalls"][:-3]
    yield json.dumps(config)


def profile_seeds(*_):
    yield json.dumps({
        "extends": "networked", "network": "none", "writablePaths": ["/var/cache"],
        "capabilities": ["CAP_CHOWN"], "limits": {"memory": "2G", "cpus": 1.5, "timeout": "10m"},
        "ceilings": {"pids": 512}, "allowHosts": ["*.example.test:443"], "pause": "freeze",
        "injectHeaders": {"a.test:443": "/key"}, "egressCa": "/ca.pem",
        "allowPrivate": ["10.20.0.0/16"], "hooks": {"createRuntime": [{"path": "/hook"}]}})


def stored(name, runtime, bundle):
    return (runtime.root / runtime.create(bundle).id / name).read_text()


def state_seeds(runtime, bundle):
    yield from samples("state.json")
    yield stored("state.json", runtime, bundle)


def manifest_seeds(runtime, bundle):
    yield from samples("runcage.json")
    yield json.dumps({"version": 1, "id": "a", "created": "now",
                      "files": [{"name": "a", "size": 0}],
                      "profile": json.loads(stored("profile.json", runtime, bundle))})


def segment(flags, data=b"", is_answer=False):
    ports = (80, 4000) if is_answer else (4000, 80)
    packet = struct.pack(">BxH8x8x2H8xBB6x", 0x45, 40 + len(data), *ports, 0x50, flags) + data
    return bytes([len(packet) | is_answer << 7]) + packet


def envelope(message):
    return struct.pack(">BI", 0, len(message)) + message


def packet(kind, *fields):
    body = b"".join(struct.pack("<iI", tag, len(data)) + data + b"\0" for tag, data in fields)
    return struct.pack("<iI", kind, len(body)) + body


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def protobuf(*fields):
    return b"".join(varint(tag << 3) + varint(value) if isinstance(value, int) else
                    varint(tag << 3 | 2) + varint(len(value)) + value for tag, value in fields)


def note(kind, subject, value=0, content=b""):
    return struct.pack("<IIiI", kind, subject, value, len(content)) + content


def trace_point(kind, *fields):
    who = protobuf((2, 7), (4, 7), (7, protobuf((1, 0))), (8, b"/tmp"), (9, b"sh"))
    message = struct.pack("<HHI", 8, kind, 0) + protobuf((1, who), *fields)
    return struct.pack("<H", len(message)) + message


def trace_seeds(*_):
    def call(number, error=0):
        return trace_point(6, (2, protobuf((1, 3), (2, error))), (4, number), (6, 2))

    yield trace_point(1, (4, b"/bin/sh")) + trace_point(2, (4, 8))
    yield trace_point(11, (6, b"/a"), (7, b"a")) + trace_point(3, (2, b"/b"), (3, b"a")) + call(59)
    yield trace_point(3, (3, b"a" * 33000), (3, b"b"), (3, b"c"))
    yield trace_point(7, (4, 2**64 - 100), (6, b"../a"), (7, 1)) + call(257, 30)
    yield call(41) + trace_point(10, (4, 3), (6, struct.pack("<H14x", 2)))


JSON_TARGETS = "config", "profile", "state", "manifest"
SEEDS = {
    "config": config_seeds,
    "profile": profile_seeds,
    "state": state_seeds,
    "manifest": manifest_seeds,
    "ttrpc": lambda *_: [b"\x03" + (struct.pack(">IIBB", 4, 1, 1, 0) + b"body") * 2],
    "dns": lambda *_: [struct.pack(">6H", 1, 256, 1, 0, 0, 0) + b"\x07example\x04test\0\0\1\0\1"],
    "reply": lambda *_: [struct.pack("<II2s3i", 1, 2, b"42", -1, -1, -1),
                         struct.pack("<I4iI2sI", 2, -1, -1, -1, -1, 2, b"{}", 0)],
    "outputs": lambda *_: [b'{"text/plain":"a\\u001b"}\n{"a":{"b":[1.5,null]}}\n'],
    "headers": lambda *_: [b"\xef\xbb\xbf# note\r\nAuthorization: Bearer a\n\nX-B :c"],
    "injection": lambda *_: [
        b"\x09POST / HTTP/1.1\r\nHost: example.test\r\nkey: a\r\nTransfer-Encoding: chunked\r\n\r\n"
        b"2\r\nab\r\n0\r\nKey: b\r\n\r\nPUT / HTTP/1.1\nHost: example.test\nUpgrade: h2c\n"
        b"Content-Length: 1\n\nxGET / HTTP/1.1\r\nHost: example.test\r\nUpgrade: websocket\r\n\r\n"
        b"\x81\x80abcd"],
    "stream": lambda *_: [
        b"\x00\x18" + frames.data(frames.OUTPUT, b"out") + frames.outcome()
        + frames.file("a/b", b"text") + frames.entry("link", frames.LINK) + frames.done(),
        *(bytes([request, 0x20]) + frames.data(frames.OUTPUT, b"out") + frames.outcome(kind=kind)
          + frames.done() for request, kind in [
              (frames.LOGS, frames.MORE), (frames.USER, frames.READY),
              (frames.JOB, frames.RUNNING)])],
    "options": lambda *_: [bytes(32) + b"job\0/tmp\0root\0A=1\0\0sh\0\0"],
    "traffic": lambda *_: [segment(2) + segment(16, b"GET / HTTP/1.1\r\nUser-Agent: kube-probe/1")
                           + segment(16, b"HTTP/1.1 200", True) + segment(2) + segment(17)],
    "trace": trace_seeds,
    "reports": lambda *_: [
        "note\npanic: a\n\ngoroutine 1", '{"pid":1,"ppid":0}\n{"pid":2,"ppid":1,"clone_ts":7}\n',
        json.dumps({"msg": 'gofer.dentry("a") is deleted and invalidated\nstack'})],
    "serial": lambda *_: [b"\x1f" + note(0, 3, 0, bytes(32)) + note(1, 3, 0, b"data") + note(2, 3)
                          + note(3, 3) + note(4, 3) + note(15, 0, 1)],
    "tls": lambda *_: [client_hello()],
    "http": lambda *_: [
        b"\x09POST http://example.test/ HTTP/1.1\r\nHost: example.test:80\r\nTransfer-Encoding: "
        b"chunked\r\n\r\n2\r\nab\r\n0\r\n\r\nGET / HTTP/1.1\r\nHost: example.test\r\n"
        b"Content-Length: 1\r\nUpgrade: websocket\r\n\r\nx"],
    "host": lambda *_: ["localhost:7070", "[::1]:80", "127.0.0.1", "Sandboxes.Test.",
                        f"8000-s{'0a' * 17}.sandboxes.test:443", f"t{'f1' * 17}"],
    "multipart": lambda *_: [
        b'\x03multipart/form-data; a=b; Boundary="xy"\nbefore\r\n--xy \r\nContent-Disposition: '
        b'form-data; name="file"; filename="a/%22\\\\"\r\nContent-Type: a/b\r\n\r\none\r\n--x\r\n'
        b'--xy\r\n\r\ntwo\r\n--xy--\r\nafter'],
    "form": lambda *_: [b'\x05a/b "c";\\\r\n\0text\r\n--boundar\r\n\0empty\0\0%2\0\r\n',
                        b"\x00name\0text\r\n--boundaryless\r\n\r\nmore"],
    "response": lambda *_: [
        b"\x02HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"
        b"2;a=b\r\nab\r\nA\r\n0123456789\r\n0\r\nA: b\r\n\r\n",
        b"\x00HTTP/1.0 404\nContent-Length: 3\ncontent-length:3 \n\nabcd",
        b"\x01HTTP/1.1 200 OK\r\n \r\nContent-Length: 1\r\n\r\n",
        b"\x01HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1\r\na0\r\n\r\n",
        b"\x09HTTP/1.1 101 Go on\r\nUpgrade: websocket\r\n\r\n\x81\x00"],
    "envelope": lambda *_: [
        b"\x03" + envelope(b'{"input":{"stdin":"YQ=="},"a":[1.5,"\\u00e9"]}') + envelope(b"{}")],
    "base64": lambda *_: ["YWI=", "+/+/YQ==", "-_-_YQ", "YWJjY", "YWJj\nYWJj\n"],
    "packet": lambda *_: [b"\x04" + packet(1, (0, b"text"), (1, bytes(8)), (0, b"")) + packet(-2)],
    "utf8": lambda *_: ["\0aé€😀", b"\x02\xf0\x9f\x98a\xe2\x82\xc3\x80\x80\xff"],
}


@pytest.mark.parametrize("target", SEEDS)
def test_no_input_breaks_the_parser(fuzzer, runtime, bundle, tmp_path, target):
    for folder in "corpus", "work":
        (tmp_path / folder).mkdir()
    for number, seed in enumerate(SEEDS[target](runtime, bundle)):
        data = seed.encode() if isinstance(seed, str) else seed
        (tmp_path / f"corpus/{number}").write_bytes(data)
    # Some targets write each input to a file.
    execute("mount", "-t", "tmpfs", "tmpfs", tmp_path / "work")
    options = [f"-max_total_time={SECONDS}"] if SECONDS else ["-seed=1", "-runs=10000"]
    if target in JSON_TARGETS:
        write_dictionary(tmp_path / "words")
        options.append(f"-dict={tmp_path}/words")
    result = execute(fuzzer, *options, f"-artifact_prefix={tmp_path}/", tmp_path / "corpus",
                     env={**os.environ, "RUNCAGE_FUZZ_TARGET": target}, cwd=tmp_path / "work",
                     check=False, timeout=SECONDS + 300)
    execute("umount", tmp_path / "work")
    assert result.returncode == 0, result.stderr[-5000:]
    print(target, *re.findall(r"^#\d+\s+DONE .*", result.stderr, re.MULTILINE))
    assert int(re.findall(r"cov: (\d+)", result.stderr)[-1]) > 10, "the parser was never reached"

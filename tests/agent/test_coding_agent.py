"""A coding agent's whole job, with a registry and a package mirror on loopback."""

import io
import json
import shutil
import tarfile
import urllib.request

import pytest

from harness import TOP, execute, tool, wait_until
from harness.debian import Mirror, debian_image
from harness.images import Registry
from harness.ports import Forward
from harness.wheels import make_wheel

EXAMPLE = TOP / "examples/coding-agent"
SLOW = {"timeout": 300}
PATCH = """\
--- a/shop.py
+++ b/shop.py
@@ -8,3 +8,3 @@
     \"\"\"`discount` is in per cent.\"\"\"
-    return sum(prices) - discount
+    return %s
\x20
"""
# The image has no mount(8).
MOUNT = """python3 -c 'import ctypes, os, sys
if ctypes.CDLL(None, use_errno=True).mount(b"none", b"/mnt", b"tmpfs", 0, None):
    sys.exit(os.strerror(ctypes.get_errno()))'"""
WRONG, RIGHT = "sum(prices) - discount + 1", "sum(prices) * (100 - discount) // 100"


@pytest.fixture(scope="module")
def mirror(session_path):
    with Mirror(tool("devbox"), session_path / "mirror") as mirror:
        yield mirror


@pytest.fixture(scope="module")
def image(session_path, mirror):
    """What the example's Containerfile makes, in a registry. The first test to open it pulls it."""
    added = session_path / "added"
    (added / "etc/apt").mkdir(parents=True)
    (added / "etc/apt/sources.list").write_text(mirror.apt_source)
    (added / "src").mkdir()
    for name in "shop.py", "check.sh":
        shutil.copy(EXAMPLE / name, added / "src")
    execute("sh", "-ec", "git init -q; git add .; git -c user.name=a -c user.email=a@a commit -qma",
            cwd=added / "src")
    layout = debian_image(tool("devbox"), session_path / "image", added, WorkingDir="/src")
    with Registry(session_path / "registry") as registry:
        yield registry.push(layout, "shop")


def page(forward):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        return direct.open(f"http://127.0.0.1:{forward.port}", timeout=60).read().decode()
    except OSError:
        return None


def run_tests(session):
    return session.verdict("exec", "--", "sh", "check.sh")["exit_status"]


def test_the_whole_job(runtime, open_session, image, mirror):
    runtime("image", "pull", image, **SLOW)
    session = open_session("--image", image, "--user", "root", "--memory", "256M",
                           "--timeout", "5m", "--idle-pause", "3s", *mirror.options)
    assert session.sh("pwd; git log --format=%s; git status --short") == "/src\na"

    assert run_tests(session) == 127
    session.sh("apt-get update && apt-get install -y jq")
    assert session.sh("dpkg-query -Wf '${Status}' jq") == "install ok installed"

    written = session.verdict("exec", "--", "sh", "-ec",
                              "yes runcage | head -c 1G >/var/big; sync /var/big", **SLOW)
    assert (written["exit_status"], written["limits_hit"]) == (0, [])
    assert run_tests(session) == 1

    job = session.call("exec", "--detach", "--", "python3", "shop.py").stdout.strip()
    forward = Forward(session, "0:8000")
    assert wait_until(lambda: page(forward), "the dev server") == "total: 190"
    wait_until(lambda: session.paused == "hibernated", "the idle session to hibernate")
    assert [(row["id"], row["status"], row["image"], row["storage"]) for row in json.loads(
        runtime("session", "list", "--json").stdout)] == [(session.id, "hibernated", image, "disk")]
    assert page(forward) == "total: 190"

    def requests_logged():
        logs = session.call("logs", job)
        return (logs.stdout + logs.stderr).count('"GET / HTTP/1.1" 200')
    wait_until(lambda: requests_logged() == 2, "one job to have served both")

    session.call("snapshot", "ready", **SLOW)
    wrong, right = attempts = session.named("wrong"), session.named("right")
    for attempt, line in zip(attempts, (WRONG, RIGHT)):
        attempt.call("open", "--snapshot", "ready", **SLOW)
        attempt.call("put", "-", "/tmp/fix.patch", input=PATCH % line)
        attempt.sh("git apply /tmp/fix.patch")
    assert [run_tests(each) for each in (wrong, right, session)] == [1, 0, 1]
    assert right.sh("stat -c %s /var/big; tail -c 8 /var/big") == f"{1 << 30}\nruncage"
    to_copy = Forward(right, "0:8000")
    assert page(to_copy) == "total: 190", "the server runs on, with the code that it has loaded"

    right.sh("git diff >fix.diff")
    diff = right.call("get", "fix.diff", "-").stdout
    assert [line for line in diff.splitlines() if line[:2] in ("- ", "+ ")] == [
        "-    return sum(prices) - discount", f"+    return {RIGHT}"]

    for each in session, wrong, right:
        each.call("close")
    assert (forward.wait()[0], to_copy.wait()[0]) == (0, 0)
    runtime("snapshot", "delete", "ready")


def publish_packages(folder):
    """A wheel and a package for npm, each with a program that says where it is from."""
    make_wheel(folder, "greeting", {"greeting.py": "print('from pip')"})
    files = {"package.json": json.dumps({"name": "greeting", "version": "1.0.0", "bin": "main.js"}),
             "main.js": "#!/usr/bin/node\nconsole.log('from npm')"}
    with tarfile.open(folder / "greeting.tgz", "w:gz") as archive:
        for name, text in files.items():
            entry = tarfile.TarInfo(f"package/{name}")
            entry.size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))


def test_root_inside_administers_the_system_and_nothing_else(open_session, image, mirror):
    publish_packages(mirror.folder)
    session = open_session("--image", image, "--user", "root", *mirror.options)
    assert session.sh(f"""
        pip install -q --break-system-packages --no-index -f http://{mirror.host}/ greeting
        export NODE_OPTIONS=--dns-result-order=ipv4first # Node 18 would try only ::1
        npm install --silent --global --no-audit http://{mirror.host}/greeting.tgz
        useradd --create-home --uid 1234 dev
        echo secret >/srv/file; chmod 600 /srv/file
        su dev -c 'python3 -m greeting; greeting; id -u; cat /srv/file || echo refused'
        chown dev: /srv/file
        su - dev -c 'cat /srv/file'
        """) == "from pip\nfrom npm\n1234\nrefused\nsecret"

    closed = open_session("--image", image, "--user", "root")
    connect = f"bash -c ': </dev/tcp/{mirror.host.replace(':', '/')}'"
    session.sh(connect)
    for script, cause in ((MOUNT, "not permitted"), ("unshare --user true", "not permitted"),
                          ("unshare --net true", "not permitted"), (connect, "refused")):
        execute("unshare", "--mount", "sh", "-c", script)  # the host's root can
        tried = closed.verdict("exec", "--", "sh", "-c", script)
        assert tried["exit_status"] != 0 and cause in tried["stderr"], tried
    assert closed.sh("id -u; tail -n +3 /proc/net/dev | cut -d: -f1").split() == ["0", "lo"]


def test_the_example(example, serve, criu, image, mirror):
    folder = example("coding-agent")
    template = json.loads((folder / "templates/shop.json").read_text())
    template.update(image=image, allowHost=[mirror.host], allowPrivate=["127.0.0.1"])
    server = serve(templates={"shop": template})
    run = execute("./agent.mjs", cwd=folder, env=server.environment(), **SLOW)
    assert run.stderr == "tests: fail\npage: total: 190\nfix 1: fails\nfix 2: passes\n"
    assert run.stdout.startswith("diff --git") and f"\n+    return {RIGHT}\n" in run.stdout
    assert not server.ids()

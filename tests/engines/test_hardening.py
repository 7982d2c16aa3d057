"""What the hardened profiles make of the engines' own configs, each beside runcage-oci."""

import http.server
import os
import threading

import pytest

from harness import BUILD, execute
from harness.engines import GATEWAY, IMAGE

INTERFACES = "ip -o link | cut -d: -f2 | cut -d@ -f1 | xargs"
POWERS = """
    awk '/^Cap/ && $2 !~ /^0+$/ { found = 1 } END { if (found) print "capabilities" }' \\
        /proc/self/status
    grep -q 'NoNewPrivs:.0' /proc/self/status && echo new-privileges
    touch /file 2>/dev/null && echo writable-root
    true"""
UIDMAP = ["--uidmap", "0:100000:65536"]


@pytest.fixture(params=["podman", "rootless_podman", "ctr", "docker"])
def engine(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def fetch_from_host():
    """A script that says whether it reaches a server on the box's end of Podman's bridge."""
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\nreached")

    with http.server.HTTPServer(("", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"wget -qO- http://{GATEWAY}:{server.server_port} 2>/dev/null || echo unreachable"
        server.shutdown()


def test_the_default_config_is_tightened_without_a_word(engine):
    assert {"capabilities", "writable-root"} <= set(engine.under("runcage-oci").sh(POWERS).split())
    for name in "runcage", "runcage-networked":
        result = engine.under(name).run(command=["sh", "-c", POWERS])
        assert (result.stdout, engine.errors(result)) == ("", "")


@pytest.mark.parametrize("flags", [[], UIDMAP], ids=["joined", "added-after-create"])
def test_podman_gives_no_network(podman, fetch_from_host, flags):
    script = f"{INTERFACES}; {fetch_from_host}"
    for name in "runcage-oci", "runcage-networked":
        assert podman.under(name).sh(script, *flags) == "lo eth0\nreached"
    assert podman.sh(script, *flags) == "lo\nunreachable"


@pytest.mark.parametrize("engine, interface", [("rootless_podman", "tap0"), ("docker", "eth0")],
                         indirect=["engine"])
def test_other_engines_give_no_network(engine, interface):
    assert engine.under("runcage-networked").sh(INTERFACES) == f"lo {interface}"
    assert engine.sh(INTERFACES) == "lo"


@pytest.mark.parametrize("engine, flag", [("podman", "--network=host"), ("ctr", "--net-host")],
                         indirect=["engine"])
def test_the_hosts_network_is_never_given(engine, flag):
    script = "readlink /proc/self/ns/net"
    assert engine.under("runcage-oci").sh(script, flag) == os.readlink("/proc/self/ns/net")
    assert engine.sh(script, flag) != os.readlink("/proc/self/ns/net")
    refused = engine.under("runcage-networked").run(flag, command=["true"], check=False)
    assert refused.returncode and "network" in refused.stderr and "runcage-oci" in refused.stderr


def test_exec_regains_nothing(engine):
    plain = engine.under("runcage-oci")
    assert "capabilities" in plain.exec(plain.start(), POWERS)
    assert engine.exec(engine.start(), POWERS) == ""


def test_a_privileged_exec_is_refused(podman):
    assert "runcage-oci" in podman.fails("exec", "--privileged", podman.start(), "true")


def test_update_regains_nothing(podman):
    plain = podman.under("runcage-oci")
    free, held = plain.start(), podman.start()
    for engine, name in (plain, free), (podman, held):
        engine("update", "--cpu-shares", 512, name)
    assert plain.limit(free, "pids") == 2048
    assert (podman.limit(held, "pids"), podman.limit(held, "memory")) == (256, 512 << 20)


def test_privileged_is_refused_with_the_way_out(engine):
    result = engine.run("--privileged", command=["true"], check=False)
    assert result.returncode and "untrusted" in result.stderr and "runcage-oci" in result.stderr


def test_privileged_works_under_oci(podman):
    script = "mount -t tmpfs none /root && echo mounted"
    assert podman.under("runcage-oci").sh(script, "--privileged") == "mounted"


@pytest.mark.parametrize("flag", ["--pid=host", "--ipc=host", "--cap-add=SYS_ADMIN",
                                  "--device=/dev/kmsg", "--volume=/:/host:ro"])
def test_what_was_asked_on_purpose_is_refused(podman, flag):
    podman.under("runcage-oci").run(flag, command=["true"])
    assert "runcage-oci" in podman.fails(*podman.run_args("c", [flag], ["true"]))


@pytest.mark.parametrize("engine", ["podman", "rootless_podman"], indirect=True)
def test_a_build_loses_no_file(engine, tmp_path):
    (tmp_path / "Containerfile").write_text(f"FROM {IMAGE}\nRUN echo r > /root/r\n")
    build = ["build", "--no-cache", "--tag", "built", tmp_path]
    for name in "runcage", "runcage-networked":
        message = engine.under(name).fails(*build)
        assert "image build" in message and "runcage-oci" in message
    engine.under("runcage-oci")(*build)
    assert engine.output("run", "--rm", "built", "cat", "/root/r") == "r"
    engine("rmi", "built")


@pytest.mark.parametrize("engine, runtime", [
    ("podman", "runcage"), ("ctr", "runcage"), ("ctr", "io.containerd.runcage.v2")],
    indirect=["engine"])
def test_a_set_gid_volume_takes_such_folders_and_no_such_file(engine, runtime, tmp_path):
    tmp_path.chmod(0o2777)
    script = "cd /v; mkdir $$; touch $$/f; chmod 2750 $$ $$/f 2>/dev/null; stat -c %a $$ $$/f"
    mount = ["--mount", f"type=bind,src={tmp_path},dst=/v" + (
        "" if hasattr(engine, "inspect") else ",options=rbind:rw")]
    engine = engine.under(runtime)
    assert engine.sh(script, *mount) == engine.exec(engine.start(*mount), script) == "2750\n644"


def test_flags_replace_the_default_limits(podman):
    name = podman.start("--memory", "1g", "--pids-limit", 100)
    assert (podman.limit(name, "memory"), podman.limit(name, "pids")) == (1 << 30, 100)


def test_a_rootless_container_warns_of_limits_that_it_lacks(rootless_podman):
    assert "not enforced" in rootless_podman.run(command=["true"]).stderr
    assert "not enforced" in rootless_podman("logs", rootless_podman.start()).stderr
    assert "not enforced" in rootless_podman.run("--tty", command=["true"]).stderr


@pytest.mark.parametrize("engine, root", [
    ("podman", []), ("ctr", ["--root", "/run/containerd/runc/default"]),
    ("docker", ["--root", "/run/docker/runtime-runc/moby"])], indirect=["engine"])
def test_explain_finds_an_engines_container(engine, root):
    name = engine.start()
    id = engine.inspect(name, "ID") if hasattr(engine, "inspect") else name
    assert "process.capabilities" in execute(BUILD / "runcage", *root, "explain", id).stdout

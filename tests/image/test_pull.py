"""Where images come from, and what a pull leaves when it is cut short."""

import base64
import contextlib
import json
import os
import pty
import shutil
import signal
import socket
from pathlib import Path

import pytest

from harness import BUILD, TIMEOUT, Terminal, execute, is_alive, program, wait_until
from harness.images import Registry, busybox_image, file
from harness.process import child_named


@pytest.mark.smoke
def test_pull_list_and_delete(store):
    assert store.list() == {} and not store.path.exists()
    reference = store.write([file("a", bytes(1 << 20))], [file("b")])
    store.pull(reference, "mine")
    config = json.loads(execute("skopeo", "inspect", "--raw", reference).stdout)["config"]["digest"]
    assert {**store.list()["mine"], "pulled": None} == {
        "name": "mine", "id": config, "source": reference, "pulled": None,
        "size": (1 << 20) + 2 * 4096, "layers": 2, "used_by": []}
    heading, row = map(str.split, store.runtime("image", "list").stdout.splitlines())
    assert heading[:3] == ["NAME", "ID", "SIZE"] and row[:3] == ["mine", config[7:19], "1.0M"]
    store.runtime("image", "delete", "mine")
    assert store.entries() == []
    assert "there is no image mine" in store.runtime.fails("image", "delete", "mine")


def test_the_listed_id_stands_for_the_name(store):
    reference = busybox_image(store.new_folder())
    store.pull(reference, "one")
    store.pull(reference, "two")
    store.pull(store.write([file("a")]), "other")
    ids = {name: image["id"] for name, image in store.list().items()}
    short = ids["one"][7:19]
    store.runtime("sandbox", "--image", short, "true")
    assert "2 names, such as one and two" in store.runtime.fails("image", "delete", short)
    store.runtime("image", "delete", "two")
    assert "there is no image" in store.runtime.fails("image", "delete", short[:-1])
    store.runtime("image", "delete", short)
    assert list(store.list()) == ["other"]
    store.runtime("image", "delete", ids["other"])
    assert store.entries() == []


def test_a_path_with_no_transport_or_the_wrong_one_is_explained(store, tmp_path):
    layout = store.write([file("a", "1")])
    for kind in "oci", "docker":
        execute("skopeo", "copy", layout, f"{kind}-archive:{tmp_path}/{kind}.tar")
    (tmp_path / "cut").write_bytes((tmp_path / "oci.tar").read_bytes()[:700])
    folder = layout.split(":")[1]
    for reference, words in {
            "docker.tar": "write docker-archive:docker.tar for", "cut": "or oci-archive:cut for",
            "./missing": "write docker-archive:./missing for", folder: f"write oci:{folder}\n",
            "oci-archive:docker.tar": "use docker-archive:", "oci-archive:cut": "cut short",
            "docker-archive:oci.tar": "use oci-archive:",
            f"oci-archive:{folder}": "use oci:"}.items():
        message = store.refuses(reference, cwd=tmp_path)
        assert words in message and "drafts" not in message


def test_a_folder_may_be_named_like_a_registrys_image(store, registry, tmp_path):
    name = registry.push(store.write([file("a")]), "namesake")
    (tmp_path / name).mkdir(parents=True)
    store.pull(name, cwd=tmp_path)


@pytest.mark.parametrize("transport", ["oci-archive", "docker-archive", "dir"])
def test_other_transports_by_a_relative_path(store, tmp_path, transport):
    execute("skopeo", "copy", store.write([file("a", "1")]), f"{transport}:{tmp_path}/copy")
    store.pull(f"{transport}:copy", cwd=tmp_path)
    assert (store.view(f"{transport}:{tmp_path}/copy") / "a").read_text() == "1"


def test_an_image_of_podmans(store, tmp_path):
    podmans = f"containers-storage:[vfs@{tmp_path}/graph+{tmp_path}/run]localhost/built:latest"
    execute("skopeo", "copy", store.write([file("a", "1")]), podmans)
    store.pull(podmans, "built")
    assert (store.view("built") / "a").read_text() == "1"


@pytest.mark.parametrize("format", ["oci", "v2s2"])
def test_a_bare_name_is_a_registrys_in_any_spelling(store, registry, format):
    name = registry.push(store.write([file("a", format)]), f"bare/{format}", "--format", format)
    store.pull(name)
    assert (store.view(name) / "a").read_text() == format
    store.runtime("image", "delete", f"docker://{name}:latest")
    assert "manifest unknown" in store.refuses(f"{name}:other")


def test_the_users_logins_and_registries_conf_hold(users_store, user, tmp_path):
    settings = user.home / ".config/containers"
    settings.mkdir(parents=True)
    with Registry(tmp_path / "private", "me:secret") as private:
        name = private.push(users_store.write([file("a")]), "app")

        def log_in(login):
            auths = {private.host: {"auth": base64.b64encode(login).decode()}}
            (settings / "auth.json").write_text(json.dumps({"auths": auths}))

        log_in(b"me:wrong")
        assert "authentication required" in users_store.refuses(name)
        log_in(b"me:secret")
        users_store.pull(name)

        # Without a port in the name, plain HTTP has to be allowed in so many words.
        alias = f'[[registry]]\nprefix = "localhost/team"\nlocation = "{private.host}"\n'
        (settings / "registries.conf").write_text(alias)
        assert "HTTP response to HTTPS client" in users_store.refuses("localhost/team/app")
        (settings / "registries.conf").write_text(f"{alias}insecure = true\n")
        users_store.pull("localhost/team/app")


@pytest.mark.parametrize("reference, cause", [
    ("", "name has 1 to 1024 bytes"), ("x" * 2000, "name has 1 to 1024 bytes"),
    ("a\nb", "cannot be an image's name"), ("127.0.0.1:1/Not Valid", "invalid reference format"),
    ("oci:/nonexistent", "no such file or directory"), ("127.0.0.1:1/a", "connection refused"),
], ids=lambda value: value[:20])
def test_a_bad_reference(store, reference, cause):
    assert cause in store.refuses(reference)


def test_skopeo_is_needed_only_to_pull(store):
    reference = busybox_image(store.new_folder())
    store.pull(reference)
    skopeo = program("skopeo")
    execute("mount", "--bind", "/etc/passwd", skopeo)
    store.mounts.callback(execute, "umount", skopeo)
    assert "skopeo is missing" in store.refuses(reference)
    assert store.runtime("sandbox", "--image", reference, "echo", "42").stdout == "42\n"


def test_progress_is_shown_on_a_terminal(store):
    master, slave = pty.openpty()
    store.runtime("image", "pull", store.write([file("a")]), stderr=slave)
    terminal = Terminal(master)
    terminal.read_until("Writing to disk\r\033[K")
    assert "Downloading: " in terminal.text and "\n" not in terminal.text
    os.close(slave)
    os.close(master)


@pytest.fixture
def silent():
    """The name of an image at a registry that never answers."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        yield f"127.0.0.1:{server.getsockname()[1]}/silent"


def test_a_pull_without_progress_gives_up(store, silent):
    assert "no progress for 0.3 s" in store.refuses("--stall-timeout", "300ms", silent)


def status_of(process):
    return dict(line.split(":\t", 1) for line in (process / "status").read_text().splitlines())


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_skopeo_has_no_power_and_ends_with_its_caller(store, silent, number):
    pull = store.runtime.spawn("image", "pull", silent)
    puller = child_named(pull.pid, "runcage-pull")
    skopeo = child_named(puller.name, "skopeo")
    assert int(status_of(skopeo)["CapPrm"], 16) == 1 << 2  # CAP_DAC_READ_SEARCH
    pull.send_signal(number)
    assert pull.wait(TIMEOUT) == -number
    wait_until(lambda: not is_alive(puller.name) and not is_alive(skopeo.name), "their end")
    assert store.entries() == []


@contextlib.contextmanager
def stopped_in_unpacking(store, *args):
    """Gives the folders in /proc of the puller, which stands still, and of its two workers."""
    pull = store.runtime.spawn("image", "pull", *args, start_new_session=True)
    puller = child_named(pull.pid, "runcage-pull")
    while not list(store.path.glob("drafts/*/*/first")):
        assert pull.poll() is None
    os.kill(int(puller.name), signal.SIGSTOP)
    workers = (puller / "task" / puller.name / "children").read_text().split()
    try:
        yield pull, puller, [Path("/proc", pid) for pid in workers]
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(pull.pid, signal.SIGCONT)


@pytest.fixture
def slow(store):
    return store.write([file("base")], [file("first"), file("zeros", bytes(150 << 20))])


def test_the_workers_are_confined_and_a_killed_pull_is_cleared_away(store, slow):
    with stopped_in_unpacking(store, slow) as (pull, puller, workers):
        decompressor, unpacker = workers
        for worker in workers:
            status = status_of(worker)
            assert "0" not in " ".join(status[key] for key in ("Uid", "Gid", "Groups")).split()
            assert (status["Seccomp"], status["NoNewPrivs"]) == ("2", "1")
            assert not (worker / "environ").read_bytes().strip(b"\0")
        assert int(status_of(decompressor)["CapPrm"], 16) == 0
        for kind in "user", "mnt", "net":
            assert os.readlink(unpacker / "ns" / kind) != os.readlink(puller / "ns" / kind)
        assert set(os.listdir(unpacker / "root")) <= {"base", "first", "zeros"}

        assert store.list() == {} and store.entries("drafts"), "a live draft stays"
        os.kill(int(puller.name), signal.SIGKILL)
        assert "runcage-pull died" in pull.communicate(timeout=TIMEOUT)[1]
        wait_until(lambda: not any(is_alive(worker.name) for worker in workers), "the workers' end")
    assert store.entries() == store.entries("drafts") != []
    assert store.list() == {} and store.entries() == []
    store.runtime.assert_clean()


def test_a_pull_keeps_the_layers_that_it_builds_on(store, slow):
    store.pull(store.write([file("base")]), "base")
    with stopped_in_unpacking(store, slow, "slow") as (pull, _, _):
        store.runtime("image", "delete", "base")
        assert "wait for another pull of it: timed out" in store.refuses(
            "--stall-timeout", "100ms", slow, "slow")
    assert pull.wait(TIMEOUT) == 0
    assert sorted(os.listdir(store.view("slow"))) == ["base", "first", "zeros"]


def test_many_sandboxes_of_a_missing_image_pull_it_once(store, registry):
    name = registry.push(busybox_image(store.new_folder()), "once")
    calls = [store.runtime.spawn("sandbox", "--image", name, "echo", "42") for _ in range(6)]
    assert [call.communicate(timeout=TIMEOUT) for call in calls] == [("42\n", "")] * 6
    assert registry.log.read_text().count('"GET /v2/once/manifests/latest ') == 1


def test_pulls_and_deletes_at_once(store):
    references = [store.write([file("base")], [file(str(number))]) for number in range(3)]
    runcage = " ".join(store.runtime.argv("image"))
    script = " ".join(
        f"(for i in 1 2 3; do {runcage} pull {reference} n{n}; {runcage} delete n{n}; done;"
        f" {runcage} pull {reference} n{n}) &" for n, reference in enumerate(references))
    assert execute("sh", "-c", f"{script} wait").stderr == ""
    for number in range(3):
        assert sorted(os.listdir(store.view(f"n{number}"))) == [str(number), "base"]
    assert len(store.list()) == 3 and len(list(store.path.glob("layers/*/"))) == 4


def test_an_image_outlasts_a_power_cut(store, tmp_path):
    """What the file under the loop device holds is what a disk would."""
    disk, content = store.move_to_disk(), os.urandom(1 << 20)
    store.pull(store.write([file("a", content)], [file("b")]), "it")
    shutil.copy(disk, tmp_path / "after")
    store.mount(store.path.parent, "-o", "loop", tmp_path / "after")
    assert list(store.list()) == ["it"] and (store.view("it") / "a").read_bytes() == content


def test_runcage_itself_loads_no_archive_library():
    needs = {name: execute("ldd", BUILD / name).stdout for name in ("runcage", "runcage-pull")}
    for library in "libarchive", "libnettle":
        assert library in needs["runcage-pull"] and library not in needs["runcage"]

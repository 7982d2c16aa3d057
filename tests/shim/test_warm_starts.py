"""Tasks that start from the memory of an earlier one, and those that must not."""

import json
import os
import shlex
import shutil
import signal
import time
from pathlib import Path

import pytest

from harness import execute, is_alive, wait_until
from harness.engines import IMAGE, image_archive
from harness.pod_network import HOST_PYTHON, WEB_SERVER, get
from harness.process import process_status
from harness.shim import Task, annotated

IMAGES = Path("/var/lib/runcage/hibernated")
# Says a random word, which only a warm start can have in common with another, at each SIGUSR1.
WARMS_UP = """word=$(head -c 8 /dev/urandom | xxd -p); {}
    trap 'echo $word' USR1; trap 'exit 7' TERM
    touch /tmp/warm; while :; do sleep 1000 & wait; kill $!; done"""
LARGE_SERVER = WEB_SERVER.replace(
    'print("ready", flush=True)', 'ballast = os.urandom(32 << 20); open("/tmp/warm", "w").close()')


def images():
    return {key.parent for key in IMAGES.glob("*/.warm-*/key")}


class Pods:
    def __init__(self, ctr, folder):
        self.ctr, self.folder = ctr, folder

    def start(self, *flags, before="", script=None, namespace="one", **profile):
        path = self.folder / "profile.json"
        path.write_text(json.dumps({"extends": "networked", "warmStart": True, **profile}))
        return Task(self.ctr, script or WARMS_UP.format(before), f"--runtime-config-path={path}",
                    f"--annotation=io.kubernetes.cri.sandbox-namespace={namespace}",
                    *annotated(warm_start="/tmp/warm"), *flags)

    def first(self, *flags, **options):
        """Starts one that has to leave a new image. That becomes its `image`."""
        known = images()
        task = self.start(*flags, **options)
        task.image, = wait_until(lambda: images() - known, "a warm image")
        return task

    def python(self, how, network, *flags):
        return how(network.flag, *HOST_PYTHON, *flags, script=shlex.join(
            ["exec", "python3", "-I", "-S", "-c", LARGE_SERVER]))

    def wait_for_warning(self, task, text):
        wait_until(lambda: any(task.id in line and text in line
                               for line in self.ctr.daemon.log.read_text().splitlines()), text)


def word_of(task):
    said = len(task.log.read_text().split())
    task.sh("until [ -e /tmp/warm ]; do sleep 0.02; done; kill -USR1 1")
    return wait_until(lambda: task.log.read_text().split()[said:], "the word")[0]


@pytest.fixture
def pods(ctr2, tmp_path):
    yield Pods(ctr2, tmp_path)
    ctr2.clear()
    for image in IMAGES.glob("*/.warm-*"):
        shutil.rmtree(image)


def volume(folder):
    folder.mkdir(exist_ok=True)
    return f"--mount=type=bind,src={folder},dst=/data,options=rbind:rw"


def test_a_later_one_has_the_memory_and_its_own_volume_and_log(pods, tmp_path):
    first = pods.first(volume(tmp_path / "first"), "--env=A=1", "--env=B=2", "--env=HOSTNAME=a")
    later = pods.start(volume(tmp_path / "later"), "--env=B=2", "--env=A=1", "--env=HOSTNAME=b")
    word = word_of(later)
    assert first.log.read_text() == "" and word_of(first) == word
    later.sh("touch /data/mine")
    assert [path.parent.name for path in tmp_path.glob("*/mine")] == ["later"]
    assert "0" * 16 in later.sh("grep CapBnd /proc/1/status")
    for task in first, later:
        task("kill")
        assert task.exit_status() == 7
    assert word_of(pods.start(volume(tmp_path / "last"), "--env=A=1", "--env=B=2")) == word


def test_any_difference_means_a_cold_start(pods, tmp_path, busybox_rootfs):
    words = [word_of(pods.first())]
    assert word_of(pods.start()) == words[0]
    for flags, options in [([], {"namespace": "other"}), (["--env=A=1"], {}),
                           (["--memory-limit=99999744"], {}), ([], {"before": ":"}),
                           ([volume(tmp_path / "data")], {}), ([], {"writablePaths": ["/bin/x"]})]:
        words.append(word_of(pods.first(*flags, **options)))

    changed = shutil.copytree(busybox_rootfs, tmp_path / "changed", symlinks=True,
                              copy_function=os.link)
    (changed / "new").touch()
    pods.ctr("images", "tag", IMAGE, "localhost/kept:1")
    try:
        pods.ctr.load(image_archive(changed, tmp_path / "changed.tar"))
        words.append(word_of(pods.first()))
    finally:
        pods.ctr("images", "tag", "--force", "localhost/kept:1", IMAGE)
        pods.ctr("images", "remove", "localhost/kept:1")
    assert len(set(words)) == len(words)


def test_it_takes_the_profiles_leave(pods):
    word = word_of(pods.first())
    task = pods.start(warmStart=False)
    pods.wait_for_warning(task, "warmStart")
    assert word_of(task) != word
    with pytest.raises(AssertionError, match="not an absolute path"):
        pods.start(*annotated(warm_start="tmp/warm"))


@pytest.mark.parametrize("before, profile, reason", [
    ("echo >/etc/made", {"readonlyRoot": False}, "it has written /etc/made to its root"),
    ("httpd -p {address}:80", {}, "bound to an address which no copy has"),
])
def test_what_a_later_one_would_lack_leaves_no_image(pods, host, before, profile, reason):
    network = host.pods[0]
    task = pods.start(network.flag, before=before.format(address=network.address), **profile)
    pods.wait_for_warning(task, reason)
    assert word_of(task) and not images()
    assert word_of(pods.first(network.flag, **profile))


def test_a_semaphore_in_the_pods_namespace_leaves_no_image(pods):
    holder = Task(pods.ctr, "exec sleep infinity")
    shared = f"--with-ns=ipc:/proc/{holder.pid}/ns/ipc"
    pods.first(shared)
    execute("nsenter", "--target", holder.pid, "--ipc", "ipcmk", "--semaphore=1")
    pods.wait_for_warning(pods.start(shared, "--env=N=1"), "its IPC namespace has")
    assert len(images()) == 1


def test_an_image_that_cannot_be_restored_is_made_anew(pods):
    first = pods.first()
    (first.image / "pstree.img").write_bytes(bytes((first.image / "pstree.img").stat().st_size))
    later = pods.start()
    pods.wait_for_warning(later, "starts cold")
    word = word_of(later)
    assert word != word_of(first)
    wait_until(images, "another image")
    assert word_of(pods.start()) == word


def test_stale_images_are_dropped(pods):
    old, orphaned, kept = (pods.first(f"--env=N={number}") for number in range(3))
    os.utime(old.image / "key", (time.time() - 25 * 3600,) * 2)
    (orphaned.image / "witness").unlink()
    (orphaned.image / "witness").symlink_to("/a layer that containerd has removed")
    assert word_of(pods.start("--env=N=2")) == word_of(kept)
    assert set(IMAGES.glob("*/.warm-*")) == {kept.image}


def test_images_are_bounded_and_give_way_to_hibernations(pods):
    def of_8_mib(how, number):
        return how(f"--env=N={number}", before="head -c 8000000 /dev/urandom >/tmp/data",
                   hibernationLimit="22M")

    used, unused = of_8_mib(pods.first, 0), of_8_mib(pods.first, 1)
    copy = of_8_mib(pods.start, 0)
    third = of_8_mib(pods.first, 2)
    assert images() == {used.image, third.image}
    for task in copy, unused:
        task("pause")
    assert not images()
    copy("resume")
    assert word_of(copy) == word_of(used)


def test_no_more_than_sixteen_are_kept(pods):
    first = pods.first()
    for number in range(16):
        shutil.copytree(first.image, first.image.with_name(f".warm-{number}"), symlinks=True)
    pods.first("--env=N=1")
    wait_until(lambda: len(images()) == 16, "the sweep")


def test_copies_share_memory_answer_on_their_own_address_and_hibernate(pods, host):
    networks = host.pods
    pods.python(pods.first, networks[0])
    word = get(host.connect(networks[0].address))["word"]
    copies = [pods.python(pods.start, network) for network in networks[1:]]
    for copy, network in zip(copies, networks[1:]):
        answer = get(host.connect(network.address))
        assert (answer["word"], answer["count"]) == (word, 1)
        memory = Path(f"/proc/{copy.pid}/smaps_rollup").read_text().split()
        assert int(memory[memory.index("Shared_Dirty:") + 1]) >= 32 << 10

    copies[0]("pause")
    copies[0]("resume")
    assert get(host.connect(networks[1].address))["count"] == 2
    for copy, number in zip(copies, (signal.SIGINT, signal.SIGKILL)):
        copy("kill", f"--signal={number:d}")
    assert [copy.exit_status() for copy in copies] == [130, 137]


def test_a_copy_outlives_its_zygote(pods, host):
    networks = host.pods
    pods.python(pods.first, networks[0])
    copy = pods.python(pods.start, networks[1])
    zygote = int(process_status(copy.pid)["PPid"])
    assert process_status(zygote)["Name"] == "runcage-zygote"
    os.kill(zygote, signal.SIGKILL)
    wait_until(lambda: not is_alive(zygote))
    assert get(host.connect(networks[1].address)) and copy.status == "RUNNING"
    copy("kill", "--signal=KILL")
    assert copy.exit_status() == 137


def test_a_file_that_an_earlier_pod_has_left_does_not_count(pods, tmp_path):
    flags = volume(tmp_path / "data"), *annotated(warm_start="/data/warm")
    (tmp_path / "data/warm").touch()
    early = pods.start(*flags)
    # This one has taken longer to leave its image than the other would have.
    witness = pods.first(namespace="other")
    assert images() == {witness.image}
    early.sh("touch /data/warm")
    wait_until(lambda: len(images()) == 2, "its image")

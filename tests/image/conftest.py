"""Each test has an empty store of its own."""

import contextlib
import json
from pathlib import Path

import pytest

from harness import Snapshot, execute, program
from harness.images import Registry, write_image

ROOTS_STORE = Path("/var/lib/runcage")
SKOPEOS_CACHE = Path("/var/lib/containers/cache")


class Store:
    """`runcage image` for one user, and a look at what it has stored."""

    def __init__(self, runtime, path, mounts):
        self.runtime, self.path, self.mounts = runtime, path, mounts
        self.count = 0

    def new_folder(self):
        self.count += 1
        return self.runtime.folder / f"image{self.count}"

    def write(self, *layers, **options):
        return write_image(self.new_folder(), *layers, **options)

    def pull(self, *args, **options):
        result = self.runtime("image", "pull", *args, **options)
        assert result.stdout + result.stderr == ""

    def refuses(self, *args, **options):
        """Asserts that a pull fails with one line and changes nothing, and returns the line."""
        before = self.entries()
        message = self.runtime.fails("image", "pull", *args, **options)
        assert len(message.splitlines()) == 1, message
        assert self.entries() == before
        return message

    def list(self):
        listed = json.loads(self.runtime("image", "list", "--json").stdout)
        return {image["name"]: image for image in listed}

    def entries(self, part="*"):
        return sorted(self.path.glob(f"{part}/*"))

    def layers(self, name):
        """Their folders, lowest first."""
        names = [json.loads(path.read_text()) for path in self.entries("names")]
        (id,) = [record["id"] for record in names if record["name"] == name]
        content = json.loads((self.path / "contents" / id / "image.json").read_text())
        return [self.path / "layers" / key for key in content["layers"]]

    def mount(self, point, *args, **options):
        point.mkdir(parents=True, exist_ok=True)
        execute("mount", *args, point, **options)
        self.mounts.callback(execute, "umount", "--lazy", point)
        return point

    def view(self, name):
        """The image's files, as an overlay shows them."""
        (empty := self.new_folder()).mkdir()
        lower = ":".join([*(layer.name for layer in reversed(self.layers(name))), str(empty)])
        marks = "userxattr," if self.runtime.user else ""
        return self.mount(self.new_folder(), "-t", "overlay", "-o", f"{marks}lowerdir={lower}",
                          "image", cwd=self.path / "layers")

    def unpacked(self, *layers, **options):
        reference = self.write(*layers, **options)
        self.pull(reference)
        return self.view(reference)

    def move_to_disk(self, *options):
        """Puts root's store on an ext4 file system of 64 MiB, and returns the file of that."""
        disk = self.new_folder()
        execute(program("mkfs.ext4"), "-q", "-m0", *options, disk, "64M")
        self.mount(ROOTS_STORE, "-o", "loop", disk)
        return disk


@pytest.fixture
def store(runtime, tmp_path):
    program("skopeo")
    with contextlib.ExitStack() as mounts:
        store = Store(runtime, ROOTS_STORE / "images", mounts)
        (tmp_path / "store").mkdir()
        store.mount(ROOTS_STORE, "--bind", tmp_path / "store")
        store.mount(SKOPEOS_CACHE, "-t", "tmpfs", "tmpfs")
        runtime.snapshot = Snapshot()
        yield store
        runtime.close()


@pytest.fixture
def users_store(store, user):
    path = user.home / ".local/share/runcage/images"
    theirs = Store(store.runtime.as_user(user), path, store.mounts)
    theirs.count = 1000
    return theirs


@pytest.fixture(scope="session")
def registry(session_path):
    with Registry(session_path / "registry") as running:
        yield running

"""What a sandbox with --image sees, and who it is."""

import json
import os
import signal
from pathlib import Path

import pytest

from harness import execute, images, wait_until
from harness.images import file, symlink


def test_the_root_is_writable_for_one_sandbox_alone(anyones_sandbox, image):
    script = "ls /new /bin/vi 2>/dev/null || true; echo x > /new; rm /bin/vi; ls /new"
    for _ in range(2):
        assert anyones_sandbox.sh(script, "--image", image) == "/bin/vi\n/new"


def test_the_images_config_holds_but_not_its_entrypoint(anyones_sandbox, make_image):
    image = make_image(Env=["PATH=/bin", "A=image", "B=image"],
                       WorkingDir="/srv/my app",
                       User="agent",
                       Entrypoint=["/bin/false"],
                       Cmd=["x"])
    seen = anyones_sandbox.sh(
        'echo $A $B $PATH $HOME $USER "$PWD" $(id -u); touch made; stat -c %U made', "--image",
        image, "--env", "B=option")
    assert seen == "image option /bin /home/agent agent /srv/my app 1000\nagent"


@pytest.mark.parametrize("config", [{}, {"WorkingDir": "/"}])
def test_an_image_that_says_nothing_has_root_in_the_workspace(sandbox, make_image, config):
    assert sandbox.sh("echo $PWD $(id -u) $HOME", "--image",
                      make_image(**config)) == "/workspace 0 /root"


@pytest.mark.parametrize("user, ids", [("root", "0:0"), ("agent", "1000:1000"),
                                       ("1000", "1000:1000"), ("1234:77", "1234:77"),
                                       ("agent:nogroup", "1000:65534")])
def test_user_overrides_the_images(sandbox, make_image, user, ids):
    assert sandbox.sh("echo $(id -u):$(id -g)", "--image", make_image(User="nobody"), "--user",
                      user) == ids


def test_only_root_inside_can_change_the_images_files(anyones_sandbox, image):
    script = "echo x 2>/dev/null >> /etc/passwd && echo written || echo refused"
    assert anyones_sandbox.sh(script, "--image", image) == "written"
    assert anyones_sandbox.sh(script, "--image", image, "--user", "agent") == "refused"


def test_root_inside_changes_owners_and_users(anyones_sandbox, image):
    script = """touch f; chown agent:nogroup f; chmod 4755 f; stat -c '%u:%g %a' f
                su agent -c 'id -u'"""
    assert anyones_sandbox.sh(script, "--image", image) == "1000:65534 4755\n1000"


@pytest.mark.parametrize("action", [
    "mount -t tmpfs none /tmp", "unshare -U true", "unshare -n true", "mknod /disk b 8 0",
    "ip link add a type dummy", "hostname other", "echo 1 > /proc/sys/kernel/sysrq",
    "echo x > /.runcage-init"
])
def test_root_inside_is_still_confined(sandbox, oci, bundle, image, action):
    script = f"({action}) 2>/dev/null && echo done || echo refused"
    assert sandbox.sh(script, "--image", image) == "refused"
    if "/proc" not in action and "dummy" not in action:
        bundle.writable().config["process"]["capabilities"] = dict.fromkeys(
            ("bounding", "effective", "permitted"), ["CAP_SYS_ADMIN", "CAP_MKNOD"])
        assert oci.sh(bundle, script) == "done"


def test_root_inside_is_nobody_on_the_host(sandbox, image):
    child = sandbox.started("cat /proc/self/uid_map; exec sleep 100", "--image", image)
    sleeper = wait_until(lambda: sandbox.runtime.snapshot.added_processes().get("sleep"),
                         "the command")
    owner = Path(f"/proc/{sleeper}").stat()
    assert min(owner.st_uid, owner.st_gid) > 65535
    child.terminate()
    child.wait()


def test_files_and_output_cover_the_working_folder(anyones_sandbox, make_image, folder):
    image = make_image([images.folder("app"), file("app/kept", "1"), file("app/changed", "1"),
                        file("app/touched", "1")], WorkingDir="/app")
    (folder / "given").write_text("input")
    verdict = anyones_sandbox.verdict(
        "--image", image, "--input", folder / "given", "--output", folder / "out", "--", "sh",
        "-ec", "cp given new; echo 2 > changed; cat kept touched; echo x > /elsewhere")
    assert verdict["files"] == [{"path": "changed", "bytes": 2}, {"path": "new", "bytes": 5}]
    assert {path.name: path.read_text() for path in (folder / "out").iterdir()} == {
        "changed": "2\n", "new": "input"}


def test_a_working_folder_behind_a_link(sandbox, make_image):
    image = make_image([images.folder("real"), symlink("app", "/real")], WorkingDir="/app")
    verdict = sandbox.verdict("--image", image, "--", "sh", "-c", "echo x > new; pwd -P")
    assert (verdict["stdout"], verdict["files"]) == ("/real\n", [{"path": "new", "bytes": 2}])


def test_an_images_links_lead_runcage_nowhere(anyones_sandbox, make_image, folder):
    (folder / "victim").write_text("mine")
    (folder / "victim").chmod(0o666)
    links = [
        symlink(f"etc/{name}", folder / "victim") for name in ("hosts", "resolv.conf", "hostname")
    ]
    image = make_image(
        [*links, symlink("app", folder),
         symlink("sys", "/real"),
         images.folder("real")],
        WorkingDir="/app/made")
    assert "/sys in the root file system is a symbolic link" in anyones_sandbox.refuses(
        "--image", image, "true")
    image = make_image([*links, symlink("app", folder)], WorkingDir="/app/made")
    assert anyones_sandbox.sh("cat /etc/hostname; pwd -P", "--image",
                              image) == f"sandbox\n{folder}/made"
    assert {path.name: path.read_text() for path in folder.iterdir()} == {"victim": "mine"}


def test_an_image_with_nothing_but_a_program(anyones_sandbox, tmp_path):
    image = images.write_image(tmp_path / "bare",
                               [file("busybox",
                                     Path("/bin/busybox").read_bytes(), 0o755)])
    assert anyones_sandbox("--image", image, "--", "/busybox", "id", "-u").stdout == "0\n"


def test_any_entry_of_the_image_can_be_replaced_or_renamed(anyones_sandbox, make_image):
    image = make_image([images.folder("d"), file("d/f", "1"), images.hard_link("d/same", "d/f"),
                        symlink("d/link", "f"), symlink("gone", "d")])
    script = """rm /gone; ln -sf same /d/link; mv /d /e; rm /e/f; mkdir /d
                test ! -L /gone; cat /e/link; ls /d | wc -l"""
    assert anyones_sandbox.sh(script, "--image", image) == "10"


def test_many_layers(anyones_sandbox, make_image):
    image = make_image(*([file(f"n{number}"), file("last", str(number))] for number in range(70)))
    assert anyones_sandbox.sh("ls /n* | wc -l; cat /last", "--image", image) == "70\n69"


@pytest.mark.parametrize("user", ["root", "agent"])
def test_a_mount_is_its_owners_inside(sandbox, image, tmp_path, user):
    (shared := tmp_path / "shared").mkdir(mode=0o700)
    os.chown(shared, 4242, 4242)
    assert sandbox.sh("echo x > /data/new; stat -c %U /data/new", "--image", image, "--user", user,
                      "--mount", f"{shared}:/data:rw") == user
    assert (shared / "new").stat().st_uid == 4242


@pytest.mark.parametrize("options, cause", [
    (["--storage", "tape"], '--storage: "tape" is not memory or disk'),
    (["--user", "alice"], '--user: "alice" is not root, sandbox, nobody or a number'),
    (["--user", "70000"], "up to 65535"),
    (["--user", "0:"], '--user: "" is not'),
    (["--env", "RUNCAGE_USER=0:0"], "runcage's own; use --user"),
    (["--image", "IMAGE", "--user", "alice"], "alice"),
    (["--image", "IMAGE", "--user", "70000"], "65535"),
    (["--image", "IMAGE", "--rootfs", "/usr"], "--image and --rootfs"),
    (["--image", "IMAGE", "--mount", "/nonexistent:/x"], "--mount /nonexistent"),
    (["--image", "IMAGE", "--input", "/nonexistent"], "/nonexistent"),
])
def test_mistakes(sandbox, image, options, cause):
    assert cause in sandbox.refuses(*(image if word == "IMAGE" else word for word in options),
                                    "true")


@pytest.mark.parametrize("config, cause", [({
    "WorkingDir": "/proc/self"
}, "WorkingDir /proc/self"), ({
    "WorkingDir": "/bin/sh"
}, "/bin/sh in the sandbox: Not a dir"), ({
    "User": "alice"
}, "the image's User")])
def test_an_image_that_cannot_run(anyones_sandbox, make_image, config, cause):
    assert cause in anyones_sandbox.refuses("--image", make_image(**config), "true")


def test_an_approver_is_shown_the_image_and_the_user(sandbox, image, tmp_path):
    (approver := tmp_path / "approver").write_text(f"#!/bin/sh\ncat > {tmp_path}/request\n")
    approver.chmod(0o755)
    sandbox.sh("true", "--image", image, "--user", "agent", "--approve-with", approver)
    request = json.loads((tmp_path / "request").read_text())
    assert (request["image"], request["uid"]) == (image, 1000)
    assert image in request["summary"]


def test_an_image_in_use_cannot_be_deleted(open_session, runtime, make_image):
    session = open_session("--image", image := make_image([file("mark")]))
    assert session.id in runtime.fails("image", "delete", image)
    session.call("close")
    runtime("image", "delete", image)


def test_a_killed_runcage_leaves_nothing(anyones_sandbox, image):
    child = anyones_sandbox.started("echo up; sleep 100", "--image", image)
    user = anyones_sandbox.runtime.user
    home, = (user.home /
             ".local/share/runcage" if user else Path("/var/lib/runcage")).glob("homes/*")
    assert (home.name in execute("losetup").stdout) == (not user)
    child.send_signal(signal.SIGKILL)
    assert (child.stdout.read(), home.exists()) == ("", False)
    wait_until(lambda: home.name not in execute("losetup").stdout, "the loop device to go")

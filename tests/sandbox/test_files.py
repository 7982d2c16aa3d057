"""--input and --output."""

import json
import os
import stat

import pytest

from harness import execute, time_limits


def tree(folder):
    """Everything but folders, with its content."""
    return {str(path.relative_to(folder)): path.read_text() for path in folder.rglob("*")
            if path.is_symlink() or not path.is_dir()}


def skipped(verdict):
    return {item["path"]: item["reason"] for item in verdict["skipped_files"]}


@pytest.mark.in_vm
def test_what_is_made_or_changed_comes_out(anyones_sandbox, folder):
    (folder / "in/sub").mkdir(parents=True)
    for name in "in/same", "in/sub/changed", "a:b", "other":
        (folder / name).write_text("old\n")
    (folder / "in/link").symlink_to("same")
    (folder / "in/run").write_text("#!/bin/sh\necho new")
    (folder / "in/run").chmod(0o755)
    verdict = anyones_sandbox.verdict(
        "--input", folder / "in", "--input", folder / "a:b", "--input", f"{folder}/other:x/y",
        "--output", folder / "new/out", "sh", "-ec",
        "cat in/link a:b; in/run >in/sub/changed; echo made >x/z; rm x/y; mkdir empty")
    assert verdict["stdout"] == "old\nold\n"
    assert verdict["files"] == [{"path": "in/sub/changed", "bytes": 4}, {"path": "x/z", "bytes": 5}]
    assert verdict["skipped_files"] == []
    assert tree(folder / "new/out") == {"in/sub/changed": "new\n", "x/z": "made\n"}
    assert (folder / "in/sub/changed").read_text() == "old\n"


def test_a_folder_can_be_the_workspace(sandbox, folder):
    (folder / "file").touch()
    assert sandbox.sh("ls", "--input", f"{folder}:.") == "file"
    assert sandbox.sh("ls", "--input", ".", cwd=folder) == "file"
    assert sandbox.sh("ls", "--input", f"{folder}/") == "folder"


def test_a_change_through_a_mapping_is_seen(sandbox, folder):
    (folder / "data").write_text("abc")
    verdict = sandbox.python("import mmap; file = open('data', 'r+b'); "
                             "view = mmap.mmap(file.fileno(), 0); view[0] += 1",
                             "--input", folder / "data", "--output", folder / "out")
    assert tree(folder / "out") == {"data": "bbc"}, verdict


def test_noting_the_inputs_is_not_on_the_commands_time(sandbox, folder):
    with open(folder / "large", "w") as file:
        file.truncate(200 << 20)
    verdict = sandbox.verdict("--input", folder / "large", "--cpu-time", "20ms", "sleep", "0.1")
    assert (verdict["status"], verdict["files"]) == ("exited", [])


def test_files_come_out_after_a_timeout(sandbox, folder):
    for seconds in time_limits(1):
        result = sandbox("--timeout", f"{seconds}s", "--output", folder, "--", "sh", "-c",
                         "echo half >file; echo; sleep 600")
        if result.stdout:
            break
    assert result.returncode == 124
    assert tree(folder) == {"file": "half\n"}


ODD_THINGS = r"""
import os, socket
open("good", "w").write("good")
open("-rf é", "w").write("dash")
os.symlink("/etc/passwd", "link")
os.symlink("/", "root")
os.mkfifo("fifo")
socket.socket(socket.AF_UNIX).bind("socket")
open("setid", "w").close()
os.chmod("setid", 0o6777)
open("sparse", "w").truncate(1 << 29)
open("line\nbreak\x1b[2J", "w").close()
open(b"latin\xe9", "w").close()
for _ in range(3000):
    os.mkdir("d")
    os.chdir("d")
open("bottom", "w").close()
"""


def test_only_plain_files_come_out(anyones_sandbox, folder):
    verdict = anyones_sandbox.python(ODD_THINGS, "--output", folder)
    assert verdict["exit_code"] == 0, verdict["stderr"]
    assert tree(folder) == {"good": "good", "-rf é": "dash", "setid": ""}
    assert stat.S_IMODE((folder / "setid").stat().st_mode) == 0o755
    assert skipped(verdict) == {
        "link": "link", "root": "link", "fifo": "special", "socket": "special",
        "sparse": "too_large", "line\nbreak\x1b[2J": "odd_name", "latin\ufffd": "odd_name",
        "/".join("d" * 33): "too_deep"}


def test_skipped_files_are_named_without_json(sandbox, folder):
    result = sandbox("--output", folder, "python3", "-c", ODD_THINGS)
    assert "not copied out (special): fifo\n" in result.stderr
    assert "\x1b" not in result.stderr


def test_links_and_holes_cannot_multiply_the_size(sandbox, folder):
    verdict = sandbox.verdict(
        "--disk", "4M", "--output", folder, "sh", "-ec",
        "head -c 1M /dev/zero >a; for i in $(seq 50); do ln a b$i; truncate -s 1M c$i; done; "
        "head -c 2M /dev/zero >real")
    sizes = {path.name: path.stat().st_size for path in folder.iterdir()}
    assert sizes == {"a": 1 << 20, "b1": 1 << 20, "real": 2 << 20}
    assert list(skipped(verdict).values()) == ["too_large"] * 99


def test_the_number_of_files_is_bounded(sandbox):
    verdict = sandbox.python("import os\nfor i in range(50_010): os.mkdir(str(i))")
    assert skipped(verdict) == {".": "too_many"}


def test_nothing_in_the_output_folder_is_written_through(sandbox, folder, tmp_path):
    outside = tmp_path / "outside"
    outside.mkdir()
    (outside / "file").write_text("untouched")
    (folder / "link").symlink_to(outside / "file")
    (folder / "way").symlink_to(outside)
    os.link(outside / "file", folder / "hard")
    os.mkfifo(folder / "fifo")
    (folder / "taken").mkdir()
    verdict = sandbox.verdict("--output", folder, "sh", "-c",
                              "mkdir way; echo new | tee link way/file hard fifo taken")
    assert tree(outside) == {"file": "untouched"}
    assert [(folder / name).read_text() for name in ("link", "hard", "fifo")] == ["new\n"] * 3
    assert skipped(verdict) == {"taken": "clash", "way/file": "clash"}


def test_a_mount_in_the_workspace_is_not_output(sandbox, folder):
    (folder / "big").write_text("data")
    verdict = sandbox.verdict("--mount", f"{folder}:/workspace/data", "--mount",
                              f"{folder}/big:/workspace/one", "cat", "data/big", "one")
    assert (verdict["stdout"], verdict["files"], skipped(verdict)) == ("datadata", [], {})


def test_a_fifo_in_an_input_folder_is_left_out_with_a_warning(sandbox, folder):
    os.mkfifo(folder / "fifo")
    (folder / "file").touch()
    result = sandbox("--input", f"{folder}:.", "ls")
    assert result.stdout == "file\n" and f"left out {folder}/fifo" in result.stderr


def test_a_file_that_its_user_cannot_read_is_reported(users_sandbox, folder):
    verdict = users_sandbox.verdict("--output", folder, "sh", "-c", "echo a | tee a b; chmod 0 a")
    assert (skipped(verdict), tree(folder)) == ({"a": "unreadable"}, {"b": "a\n"})


def test_a_full_output_folder_is_a_failure_that_spoils_nothing(sandbox, folder):
    execute("mount", "-t", "tmpfs", "-o", "size=256k", "tmpfs", folder)
    try:
        (folder / "big").write_text("old")
        assert "copy big out of the sandbox: No space" in sandbox.refuses(
            "--output", folder, "sh", "-c", "head -c 1M /dev/zero >big; echo new >small")
        assert tree(folder) == {"big": "old", "small": "new\n"}
    finally:
        execute("umount", folder)


def test_bad_inputs_run_nothing(sandbox, folder):
    (folder / "big").write_bytes(bytes(2 << 20))
    os.mkfifo(folder / "fifo")
    for options, words in [
        (["--input", folder / "missing"], "No such file"),
        (["--input", folder / "fifo"], "not a regular file"),
        (["--input", f"{folder}/big:../up"], "inside the working folder"),
        (["--input", f"{folder}/big:/etc/x"], "inside the working folder"),
        (["--input", f"{folder}/big:"], "inside the working folder"),
        (["--input", f"{folder}/big:."], "a name of its own"),
        (["--input", folder / "big", "--disk", "1M"], "raise --disk"),
        (["--input", folder, "--disk", "1M"], f"{folder}/big does not fit"),
        (["--input", f"{folder}/big:m/big", "--mount", f"{folder}:/workspace/m:rw"], "a --mount"),
        (["--output", folder / "big"], "Not a directory"),
    ]:
        assert words in sandbox.refuses(*options, "echo", "ran")


def test_max_files_shortens_only_the_list(runtime, tmp_path):
    def listed(*options):
        verdict = json.loads(runtime("sandbox", "--json", *options, "--", "touch", *"abc").stdout)
        return [file["path"] for file in verdict["files"]], verdict["files_truncated"]

    assert listed() == listed("--max-files", 3) == (["a", "b", "c"], False)
    assert listed("--max-files", 0) == ([], True)
    assert listed("--max-files", 2, "--output", tmp_path / "out") == (["a", "b"], True)
    assert len(list((tmp_path / "out").iterdir())) == 3

"""Files as people and other systems write them: read right, or refused with one clear line."""

import json
import os

import pytest

pytestmark = pytest.mark.not_in_vm


def rewrite(bundle, change):
    text = json.dumps(bundle.config, indent=1)
    changed = change(text)
    assert changed != text
    bundle.config = None
    (bundle.path / "config.json").write_bytes(
        changed.encode() if isinstance(changed, str) else changed)
    return bundle


def replace(old, new):
    return lambda text: text.replace(old, new, 1)


READABLE = {
    "byte-order mark": lambda text: "\ufeff" + text,
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "null": replace('"cwd"', '"oomScoreAdj": null, "cwd"'),
    "letter case": lambda text: text.replace('"uid"', '"UID"').replace('"process"', '"Process"'),
    "unknown key": replace('"cwd"', '"future": {"a": [1.5]}, "cwd"'),
}

UNREADABLE = {
    "process.user.uid: expected a number": replace('"uid": 1000', '"uid": "1000"'),
    "process.user.uid: expected a whole": replace('"uid": 1000', '"uid": 1000.5'),
    "process.user.uid: 4294967296 is out of range": replace('"uid": 1000', '"uid": 4294967296'),
    "process.user.uid: 4294967295 is out of range": replace('"uid": 1000', '"uid": 4294967295'),
    "duplicate key": replace('"uid": 1000', '"uid": 1000, "uid": 0'),
    '"uid" and "UID"': replace('"uid": 1000', '"uid": 1000, "UID": 0'),
    "NUL": replace('"cwd": "/"', '"cwd": "/\\u0000x"'),
    "process.terminal: expected true or false": replace('"terminal": false', '"terminal": 0'),
    "line 3": replace('"process"', "process"),
    "UTF-16": lambda text: text.encode("utf-16"),
    "16 MiB": lambda text: text[:-1] + ', "a": [' + "0," * (9 << 20) + "0]}",
    "64": replace('"cwd"', '"a": ' + "[" * 70 + "]" * 70 + ', "cwd"'),
    "expected an object": lambda text: "[]",
    "config.json": lambda text: "",
    "windows": replace('"process"', '"windows": {"layerFolders": ["C:"]}, "process"'),
}


@pytest.fixture
def bundle(make_bundle):
    bundle = make_bundle().args("id", "-u")
    bundle.process["user"]["uid"] = 1000
    return bundle


@pytest.mark.parametrize("form", READABLE)
def test_a_config_is_read(oci, bundle, form):
    assert oci.run(rewrite(bundle, READABLE[form])).stdout == "1000\n"


@pytest.mark.parametrize("words", UNREADABLE)
def test_a_config_is_refused(oci, bundle, words):
    message = oci.refuses(rewrite(bundle, UNREADABLE[words]))
    assert words in message and "config.json" in message


def test_a_process_file_is_read_and_refused_alike(runtime, bundle, tmp_path):
    text = json.dumps(bundle.process, indent=1)
    container = runtime.start(bundle.args("sleep", "600"))
    path = tmp_path / "process.json"
    for change in READABLE.values():
        path.write_bytes(change(text).encode())
        assert runtime("exec", "--process", path, container.id).stdout == "1000\n"
    path.write_text(text.replace("1000", '"1000"'))
    assert "process.json: user.uid: expected" in runtime.fails("exec", "-p", path, container.id)


@pytest.mark.parametrize("size", ["512M", "512m", "512Mi", "512MiB", "512MB", "0.5G", 512 << 20])
def test_a_profile_is_read_with_any_spelling_of_a_size(runtime, bundle, tmp_path, size):
    text = json.dumps({"Limits": {"FILESIZE": size, "pids": None}}, indent=1)
    (tmp_path / "profile.json").write_bytes(("\ufeff" + text.replace("\n", "\r\n")).encode())
    output = runtime.under(tmp_path / "profile.json")("explain", "-b", bundle.save()).stdout
    assert "[RLIMIT_FSIZE]: not set -> 512 MiB" in output


def test_a_path_may_have_spaces_and_accents_but_must_be_utf8(runtime, bundle, tmp_path):
    def move_to(name):
        bundle.path = bundle.path.rename(tmp_path / os.fsdecode(name))
        return bundle.path

    bundle.save()
    path = move_to("caf\u00e9 au lait".encode())
    container = runtime.detach("create", "--bundle", path)
    assert container.state()["bundle"] == str(path)
    container.delete()
    assert "caf\\xe9 is not UTF-8" in runtime.fails("run", "--bundle", move_to(b"caf\xe9"), "c")
    runtime.assert_clean()


def test_a_config_that_could_not_be_read_back_is_not_stored(runtime, bundle):
    bundle.config["annotations"] = {"from the image": "*"}
    assert "too large" in runtime.refuses(rewrite(bundle, replace("*", "\x7f" * (3 << 20))))

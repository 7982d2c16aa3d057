"""What runcage writes is valid by the JSON schemas of the OCI runtime specification."""

import json
from pathlib import Path

import jsonschema
import pytest
from harness import execute, require, tool

SCHEMAS = Path("/usr/share/gocode/src/github.com/opencontainers/runtime-spec/schema")


def validate(document, name):
    require((SCHEMAS / name).exists(), f"{SCHEMAS / name} is not installed")
    schemas = {path.name: json.loads(path.read_text()) for path in SCHEMAS.glob("*.json")}
    resolver = jsonschema.RefResolver("", schemas[name], store=schemas)
    jsonschema.Draft4Validator(schemas[name], resolver=resolver).validate(document)


def written_by(runtime, folder, *options):
    folder.mkdir()
    runtime("spec", "--bundle", folder, *options)
    return json.loads((folder / "config.json").read_text())


@pytest.mark.not_in_vm
@pytest.mark.parametrize("options", [[], ["--rootless"]])
def test_spec_is_valid_and_asks_for_what_runc_does(runtime, tmp_path, options):
    ours = written_by(runtime, tmp_path / "ours", *options)
    validate(ours, "config-schema.json")
    runcs = written_by(runtime.using(tool("runc")), tmp_path / "runcs", *options)
    for key in "maskedPaths", "readonlyPaths":
        assert set(ours["linux"].pop(key)) >= set(runcs["linux"].pop(key))
    for key in "process", "root", "mounts", "linux":
        assert ours[key] == runcs[key]


def test_spec_runs_and_is_never_overwritten(runtime, bundle):
    runtime("spec", cwd=bundle.path)
    written = (bundle.path / "config.json").read_text()
    assert "exists" in runtime.fails("spec", "--rootless", cwd=bundle.path)
    assert (bundle.path / "config.json").read_text() == written
    bundle.config = json.loads(written)
    bundle.process["terminal"] = False
    assert runtime.sh(bundle, "hostname") == "runcage"


def test_a_rootless_spec_runs_for_its_user(runtime, bundle, user):
    user.own(bundle.path)
    runtime.as_user(user)("spec", "--rootless", "-b", bundle.path)
    bundle.config = json.loads((bundle.path / "config.json").read_text())
    bundle.process["terminal"] = False
    assert runtime.as_user(user).sh(bundle, "cat /proc/self/uid_map").split() == [
        "0", str(user.uid), "1"]


@pytest.mark.not_in_vm
def test_state_and_the_effective_config_are_valid(runtime, bundle):
    bundle.args("sleep", "600").config["annotations"] = {"key": "value"}
    container = runtime.create(bundle)
    validate(json.loads(container("explain", "--json").stdout), "config-schema.json")
    validate(container.state(), "state-schema.json")
    container("start")
    validate(container.state(), "state-schema.json")
    container("kill", "KILL")
    container.wait_for("stopped")
    validate(container.state(), "state-schema.json")
    with pytest.raises(jsonschema.ValidationError):
        validate({**container.state(), "status": "asleep"}, "state-schema.json")


@pytest.mark.systemd  # only the virtual machine's Debian is new enough to have this schema
def test_features_is_valid(runtime):
    features = json.loads(runtime("features").stdout)
    newer_than_the_schema = {f"SCMP_ARCH_{name}" for name in ("LOONGARCH64", "M68K", "SH", "SHEB")}
    seccomp = features["linux"]["seccomp"]
    seccomp["archs"] = [name for name in seccomp["archs"] if name not in newer_than_the_schema]
    validate(features, "features-schema.json")


@pytest.mark.not_in_vm
def test_features_lists_all_that_runc_does(runtime):
    ours = json.loads(runtime("features").stdout)
    runcs = json.loads(execute(tool("runc"), "features").stdout)
    assert (ours["ociVersionMin"], ours["ociVersionMax"]) == ("1.0.0", "1.3.0")
    for path in ("hooks", "mountOptions", "linux.namespaces", "linux.capabilities",
                 "linux.seccomp.actions", "linux.seccomp.operators", "linux.seccomp.knownFlags"):
        lists = [ours, runcs]
        for key in path.split("."):
            lists = [value[key] for value in lists]
        assert set(lists[0]) >= set(lists[1]), path


@pytest.mark.parametrize("criu, enabled", [("/bin/true", "true"), ("/missing/criu", "false")])
def test_features_offers_checkpoints_only_with_criu(runtime, criu, enabled):
    annotations = json.loads(runtime("--criu", criu, "features").stdout)["annotations"]
    assert annotations["org.opencontainers.runc.checkpoint.enabled"] == enabled

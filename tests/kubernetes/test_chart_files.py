"""The chart's templates, and what its installer makes of configurations as operators have them."""

import importlib
import json
import tomllib

import pytest
import yaml

from harness import TOP, execute, program, tool
from harness.kubernetes import CHART

NEW, OLD = "containerd 2", "containerd 1"
V2 = """version = 2
# mine
[plugins."io.containerd.grpc.v1.cri"]
  max_container_log_line_size = 77
"""
V3 = """version = 3
[plugins.'io.containerd.cri.v1.runtime']
  max_container_log_line_size = 77
[plugins.'io.containerd.cri.v1.runtime'.containerd.runtimes.runc]
  runtime_type = 'io.containerd.runc.v2'
"""


@pytest.fixture
def config(monkeypatch):
    monkeypatch.syspath_prepend(TOP / "charts/installer")
    return importlib.import_module("config")


def render(*args, **options):
    return execute(tool("helm"), "template", "runcage", CHART, *args, **options)


def test_the_classes_for_gvisor_are_off_unless_asked_for():
    assert "runcage-gvisor" not in render().stdout
    assert render("--set=gvisor.enabled=true").stdout.count("handler: runcage-gvisor") == 2


def test_helm_lint():
    execute(tool("helm"), "lint", "--strict", CHART)
    version = yaml.safe_load((CHART / "Chart.yaml").read_text())["appVersion"]
    assert f"AC_INIT([runcage], [{version}])" in (TOP / "configure.ac").read_text()


def test_values_add_and_drop_parts():
    values = {"profiles": {"service": None, "mine": {"limits": {"pids": 2000000}}},
              "overhead": None, "metrics": {"enabled": False},
              "nodeSelector": {"runcage.org/install": None}}
    made = {(each["kind"], each["metadata"]["name"]): each for each in yaml.safe_load_all(
        render("--values=-", input=json.dumps(values)).stdout) if each}
    parts = "RuntimeClass", "DaemonSet", "StatefulSet"
    assert {name for kind, name in made if kind in parts} == {
        "runcage", "runcage-networked", "runcage-mine", "runcage-installer"}
    mine = made["RuntimeClass", "runcage-mine"]
    assert "overhead" not in mine
    assert mine["scheduling"]["nodeSelector"] == {"handler.runcage.org/runcage-mine": "ready"}
    template = made["DaemonSet", "runcage-installer"]["spec"]["template"]
    assert '"pids":2000000' in template["metadata"]["annotations"]["runcage.org/values"]


@pytest.mark.parametrize("value, named", [
    ("profiles.Bad_Name.pause=freeze", "Bad_Name"),
    ("profiles.networked.pause=freeze", "networked"),
    ("server.enabled=true", "keysSecret"), ("server.domains={a.test:80}", "domains"),
    ("installDirectory=opt", "installDirectory"), ("containerd.restart=x", "restart")])
def test_a_bad_value_is_refused_by_name(value, named):
    result = render("--set", value, check=False)
    assert result.returncode and named in result.stderr


@pytest.mark.parametrize("release, text", [
    (OLD, V2), (NEW, V2), (NEW, V3), (OLD, ""), (NEW, ""), (NEW, "# nothing yet"),
    (NEW, V3.rstrip()), (NEW, V3.replace("\n", "\r\n"))], ids=lambda text: repr(text[-12:]))
def test_containerd_reads_the_handlers_beside_its_own_settings(config, tmp_path, release, text):
    changed = config.with_handlers(text, {"runcage", "runcage-a"}, "/opt/x")
    assert changed.startswith(text)
    assert config.handlers_in(changed) == {"runcage", "runcage-a"}
    assert config.with_handlers(changed, {"runcage", "runcage-a"}, "/opt/x") == changed
    assert config.with_handlers(changed, set(), "/opt/x") == text

    (tmp_path / "config.toml").write_bytes(changed.encode())
    containerd = tool("containerd") if release == NEW else program("containerd")
    plugins = tomllib.loads(execute(containerd, "--config", tmp_path / "config.toml",
                                    "config", "dump").stdout)["plugins"]
    cri = plugins.get("io.containerd.cri.v1.runtime") or plugins["io.containerd.grpc.v1.cri"]
    assert cri["max_container_log_line_size"] == (77 if "77" in text else 16384)
    handlers = cri["containerd"]["runtimes"]
    assert handlers.keys() == {"runc", "runcage", "runcage-a"}
    assert handlers["runcage-a"]["options"]["BinaryName"] == "/opt/x/current/bin/runcage-a"


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_what_an_operator_has_added_after_the_block_stays(config, ending):
    later = "[debug]\nlevel = 'info'\n"
    edited = (config.with_handlers(V2, {"runcage"}, "/x") + later).replace("\n", ending)
    assert config.with_handlers(edited, set(), "/x") == (V2 + later).replace("\n", ending)
    changed = config.with_handlers(edited, {"runcage-b"}, "/x")
    assert config.handlers_in(changed) == {"runcage-b"}
    assert tomllib.loads(changed)["debug"] == {"level": "info"}


@pytest.mark.parametrize("text, cause", [
    ('disabled_plugins = ["cri"]', "version 1"), ("version = 2\n[oops\n", "line 2"),
    ("version = 2\nplugins = {}", "would not be with more handlers"),
    ((TOP / "examples/kubernetes/containerd.toml").read_text(), "the handler runcage already")],
    ids=["old", "damaged", "inline", "by hand"])
def test_a_configuration_that_cannot_take_the_handlers(config, text, cause):
    with pytest.raises(config.Failure, match=cause):
        config.with_handlers(text, {"runcage"}, "/x")

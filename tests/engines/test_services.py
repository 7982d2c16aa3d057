"""nginx, redis and postgres under Podman, from images that start as root."""

import json

import pytest

from harness import BUILD, execute, tool, wait_until
from harness.audit import AuditLog
from harness.runtime import unique
from harness.services import COMPLAINTS, NEEDS, READY, ask, image_name, services_archive


@pytest.fixture(scope="session")
def images(lasting_podman, session_path):
    lasting_podman.load(services_archive(tool("services"), session_path / "services.tar"))


def with_profile(podman, path, profile):
    path.write_text(json.dumps(profile, default=str))
    return "--runtime-flag", f"profile={path}"


def serves(podman, service, *flags):
    name = unique(service)
    podman(*flags, "run", "--detach", "--name", name, image_name(service))

    def is_ready():
        runs, said = podman.inspect(name, "State.Running"), podman("logs", name)
        assert runs, said.stdout + said.stderr
        return READY[service] in said.stdout + said.stderr

    wait_until(is_ready, service)
    assert ask(service, podman.inspect(name, "NetworkSettings.IPAddress")) == "hello"
    podman("stop", name)
    assert podman.inspect(name, "State.ExitCode") == 0


@pytest.mark.parametrize("service", NEEDS)
def test_it_fails_under_networked_and_runs_under_service(podman, images, service, tmp_path):
    log = AuditLog(tmp_path / "audit.jsonl")
    flags = with_profile(podman, tmp_path / "p.json", {"extends": "networked", "audit": log})
    assert COMPLAINTS[service] in podman.fails(*flags, "run", "--rm", image_name(service))
    log.wait_for("exit")
    assert log.lines("write_denied") or log.lines("capability_denied")
    serves(podman.under("runcage-service"), service)


@pytest.mark.parametrize("service", NEEDS)
def test_it_runs_under_what_a_dry_run_suggests(podman, images, service, tmp_path):
    log = AuditLog(tmp_path / "audit.jsonl")
    serves(podman, service,
           *with_profile(podman, tmp_path / "dry.json", {"enforce": False, "audit": log}))
    log.wait_for("exit")
    result = execute(BUILD / "runcage", "profile", "suggest", log)
    suggested = json.loads(result.stdout)
    assert suggested == NEEDS[service], result.stderr
    serves(podman, service, *with_profile(podman, tmp_path / "suggested.json", suggested))


def test_nothing_is_suggested_for_privileged(podman, tmp_path):
    log = AuditLog(tmp_path / "audit.jsonl")
    flags = with_profile(podman, tmp_path / "dry.json", {"enforce": False, "audit": log})
    podman(*flags, *podman.run_args("c", ["--rm", "--privileged"], ["true"]))
    log.wait_for("exit")
    result = execute(BUILD / "runcage", "profile", "suggest", log, check=False)
    assert result.returncode == 2 and "as --privileged does" in result.stderr
    assert json.loads(result.stdout) == {"extends": "untrusted"}, result.stderr


@pytest.mark.parametrize("service", [
    "nginx", *(pytest.param(name, marks=pytest.mark.full) for name in ("redis", "postgres"))])
def test_it_runs_in_a_user_namespace(podman, images, service, tmp_path):
    serves(podman, service, *with_profile(podman, tmp_path / "mapped.json",
                                          {"extends": "service", "userNamespace": True}))


def test_what_was_asked_for_on_purpose_and_is_not_given_gets_a_warning(podman):
    def warnings(runtime, *flags):
        return podman.under(runtime).run(*flags, command=["true"]).stderr

    asked = "--cap-drop=ALL", "--cap-add=CHOWN"
    assert "gives none in place of CAP_CHOWN" in warnings("runcage", *asked)
    assert "gives 256 in place of 1000" in warnings("runcage", "--pids-limit=1000")
    assert warnings("runcage") == warnings("runcage-service", *asked, "--pids-limit=100") == ""

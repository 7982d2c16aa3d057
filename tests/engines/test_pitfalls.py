"""Where an engine does not do what its user expects, as docs/podman.md and docs/docker.md say."""

from harness.engines import IMAGE

WRITE = "touch /file 2>/dev/null && echo written || echo refused"


def test_podman_cannot_start_a_container_without_the_profile_that_it_forgot(podman):
    loose, flag = podman.under("runcage-oci"), "--runtime-flag=profile=untrusted"
    script = "--network=none", IMAGE, "sh", "-c", WRITE
    assert loose.output(flag, "run", "--name=flagged", *script) == "refused"
    assert "give it --runtime-flag profile=untrusted again" in loose.fails("start", "-a", "flagged")
    assert loose.output(flag, "start", "-a", "flagged") == "refused"
    assert loose.output("run", "--name=plain", *script) == "written"
    assert loose.output("start", "-a", "plain") == "written"


def test_docker_copies_from_a_writable_folder_only_if_it_is_a_volume(docker, tmp_path):
    plain, with_volume = (docker.start("--network=none", *flags) for flags in ([], ["-v", "/tmp"]))
    for name in plain, with_volume:
        docker.exec(name, "echo made >/tmp/file")
    assert "Could not find" in docker.fails("cp", f"{plain}:/tmp/file", tmp_path)
    docker("cp", f"{with_volume}:/tmp/file", tmp_path)
    assert (tmp_path / "file").read_text() == "made\n"

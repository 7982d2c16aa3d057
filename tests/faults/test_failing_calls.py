"""Each system call of a start fails in turn. The workload then runs confined, or not at all."""

import os

from faults.injection import injecting, steps_of, traced

ID = "victim"
REPORT = """exec >/out/report.new
grep -E '^(Cap|NoNew|Seccomp:|Uid|Gid)' /proc/self/status; ulimit -Hf; ls /sys/class/net
readlink /proc/self/ns/net | grep -cF "$HOST_NETWORK"; echo $$; hostname
awk '{ print $2, $3, substr($4, 1, 2) }' /proc/self/mounts
cd /sys/fs/cgroup; cat pids.max */pids.max memory.max */memory.limit_in_bytes */devices.list
mv /out/report.new /out/report"""
# Without a writable folder or a look at itself, a workload is no less confined.
OPTIONAL = ("/root ", "/tmp ", "/run ", "/var/tmp ")


def confinement(report):
    return [line for line in report.read_text().splitlines() if not line.startswith(OPTIONAL)]


def test_no_failure_loosens_a_container_or_leaves_anything(runtime, bundle, tmp_path):
    (tmp_path / "out").mkdir()
    report = tmp_path / "out/report"
    bundle.bind(tmp_path / "out", "/out").sh(REPORT)
    bundle.process["env"].append("HOST_NETWORK=" + os.readlink("/proc/self/ns/net"))
    argv = runtime.argv("run", "--bundle", bundle.save(), ID)
    # Children are followed up to their exec, so the workload's own calls all work.
    follow = ("-f", "--detach-on=execve")
    steps = steps_of(argv, tmp_path / "trace", *follow, leave_out={"close", "execve"})
    expected, failures = confinement(report), 0

    for step in steps:
        report.unlink(missing_ok=True)
        status = traced(argv, *follow, *injecting("error=EIO", step)).returncode
        failures += status != 0
        try:
            assert status >= 0, "runcage crashed"
            assert confinement(report) == expected if report.exists() else status != 0
            runtime("delete", "--force", ID)
            runtime.assert_clean()
        except AssertionError as error:
            raise AssertionError(f"with {step} failing: {error}") from None
    assert failures > len(steps) / 2

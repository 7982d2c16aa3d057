"""Each system call of a start fails in turn. The workload then runs confined, or not at all."""

import os
import signal

from faults.injection import Injector

ID = "victim"
# Its errors go nowhere, as a fault in their relay would end `cat` by SIGPIPE.
REPORT = """exec >/out/report.new 2>/dev/null
grep -E '^(Cap|NoNew|Seccomp:|Uid|Gid)' /proc/self/status; ulimit -Hf; ls /sys/class/net
readlink /proc/self/ns/net | grep -cF "$HOST_NETWORK"; echo $$; hostname
awk '{ print $2, $3, substr($4, 1, 2) }' /proc/self/mounts
cd /sys/fs/cgroup; cat pids.max */pids.max memory.max */memory.limit_in_bytes */devices.list
mv /out/report.new /out/report"""
# Without a writable folder or a look at itself, a workload is no less confined.
OPTIONAL = ("/root ", "/tmp ", "/run ", "/var/tmp ")
CRASHES = {128 + number for number in (signal.SIGSEGV, signal.SIGABRT, signal.SIGBUS)}


def confinement(report):
    return [line for line in report.read_text().splitlines() if not line.startswith(OPTIONAL)]


def test_no_failure_loosens_a_container_or_leaves_anything(runtime, bundle, tmp_path):
    (tmp_path / "out").mkdir()
    report = tmp_path / "out/report"
    bundle.bind(tmp_path / "out", "/out").sh(REPORT)
    bundle.process["env"].append("HOST_NETWORK=" + os.readlink("/proc/self/ns/net"))
    injector = Injector(runtime, "run", "--bundle", bundle.save(), ID)
    runtime.run(bundle)
    expected, statuses = confinement(report), []

    def attempt(step):
        report.unlink(missing_ok=True)
        statuses.append(status := injector.run(step, "fail"))
        assert status not in CRASHES, "runcage crashed"
        assert report.exists() or status != 0, "it did not run, and nothing said so"
        assert not report.exists() or confinement(report) == expected
        runtime("delete", "--force", ID)
        runtime.assert_clean()

    steps = [step for step, _ in injector.trace() if step.call != "close"]
    injector.each(steps, 300, attempt)
    # These ask which capabilities there are, which the sample must not miss.
    for step in [step for step in steps if step[:2] == ("1", "prctl")]:
        attempt(step)
    assert statuses.count(0) < len(statuses) / 2

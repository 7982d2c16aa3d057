"""That the benchmark measures what it says. Its targets are not tested: they need an idle host."""

import mmap
import re
import sys

from bench import CPU, MEMORY, WALL, Bench, Target
from bench.figures import median, p99
from bench.memory import lost_mib
from harness import TOP, execute


def test_statistics_and_verdicts():
    results = {"runcage": [{WALL: value} for value in range(200, 0, -1)], "crun": [{WALL: 201}]}
    assert (median(results["runcage"], WALL), p99(results["runcage"], WALL)) == (100.5, 198)
    assert Target(WALL, "crun", 0.5).describe(results).startswith("met")
    assert Target(WALL, "crun", 0.49).describe(results).startswith("MISSED")
    assert Target(WALL, "crun", at_least=0.5).is_met(results)
    assert not Target(WALL, "crun", at_least=0.51).is_met(results)
    assert Target(WALL, at_most=100.5).is_met(results)
    assert not Target(WALL, at_most=100).is_met(results)


def test_memory_that_is_lost_is_all_but_free_pages_and_idle_cache():
    def lost(**changes):
        fields = {"MemTotal": 9000, "MemFree": 5000, "Active(file)": 1000, "Inactive(file)": 1000,
                  "Mapped": 300, "Dirty": 20, "Writeback": 4, **changes}
        text = "".join(f"{name}: {mib << 10} kB\n" for name, mib in fields.items())
        return lost_mib(text, f"  cpu: 0\n    count:    {(7 << 20) // mmap.PAGESIZE}\n" * 2)
    assert lost() == 2000 + 324 - 14
    assert lost(MemFree=4900) == lost(Mapped=400) == lost(Dirty=120) == lost() + 100
    assert lost(MemFree=4900, **{"Inactive(file)": 1100}) == lost()


def test_the_stopwatch_counts_orphans_and_not_its_caller(tmp_path):
    burn = "import time\nheld = b'x' * (64 << 20)\nwhile time.process_time() < 0.2: pass"
    bench = Bench(tmp_path, None)
    orphan = bench.timed("sh", "-c", '"$0" -c "$1" &', sys.executable, burn)
    assert orphan[CPU] >= 200 and orphan[MEMORY] >= 64
    assert bench.timed("true")[MEMORY] < 5


def test_a_section_prints_a_row_for_each_runtime():
    result = execute(sys.executable, "-Bm", "bench", "--rounds", 2, "exec", cwd=TOP / "tests")
    rows = re.findall(r"^  (\w+)(?: +\d+\.\d\d){9}$", result.stdout, re.M)
    assert rows == ["runcage", "crun", "runc"]


def test_the_server_answers_the_benchmark_s_clients():
    result = execute(sys.executable, "-Bm", "bench", "--sandboxes", 3, "serve_load",
                     cwd=TOP / "tests")
    assert len(re.findall(r"^  met: errors", result.stdout, re.M)) == 4, result.stdout

"""That the benchmark measures what it says. Its targets are not tested: they need an idle host."""

import re
import sys

from bench import CPU, MEMORY, WALL, Bench, Target
from bench.figures import median, p99
from harness import TOP, execute


def test_statistics_and_verdicts():
    results = {"runcage": [{WALL: value} for value in range(200, 0, -1)], "crun": [{WALL: 201}]}
    assert (median(results["runcage"], WALL), p99(results["runcage"], WALL)) == (100.5, 198)
    assert Target(WALL, "crun", 0.5).describe(results).startswith("met")
    assert Target(WALL, "crun", 0.49).describe(results).startswith("MISSED")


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

"""The benchmark that scripts/bench runs.

Each file in sections/ is a section. The first line of its docstring is its title, and its
`run(bench)` hands contenders to `bench.compare`; sections/exec.py is a short one to copy.
"""

from .figures import CPU, MEMORY, WALL, Sample, Target
from .session import Bench

__all__ = ["CPU", "MEMORY", "WALL", "Bench", "Sample", "Target"]

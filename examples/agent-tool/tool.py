"""A tool that lets a model run Python: tool.py OUTPUT_FOLDER [INPUT...] < CODE"""

import json
import subprocess
import sys
from collections.abc import Sequence
from typing import Any

TOOL = {
    "name": "run_python",
    "description": "Run Python with no network, for at most 10 seconds. The user's files are in "
                   "the working directory, and the files that you write there go back to them.",
    "input_schema": {
        "type": "object",
        "properties": {"code": {"type": "string"}},
        "required": ["code"],
    },
}
FOR_THE_MODEL = ["status", "exit_code", "signal", "limits_hit", "stdout", "stderr", "files"]


def run_python(code: str, output: str, inputs: Sequence[str] = ()) -> dict[str, Any]:
    done = subprocess.run(
        ["runcage", "sandbox", "--json", "--timeout=10s", "--max-output=16K", f"--output={output}",
         *(f"--input={path}" for path in inputs), "--", "python3", "-u", "-"],
        input=code.encode(), capture_output=True)
    # The code can exit with any status, so it is the missing verdict that shows a failure.
    if not done.stdout:
        raise RuntimeError(done.stderr.decode().strip())
    verdict = json.loads(done.stdout)
    return {key: verdict[key] for key in FOR_THE_MODEL}


if __name__ == "__main__":
    print(json.dumps(run_python(sys.stdin.read(), sys.argv[1], sys.argv[2:])))

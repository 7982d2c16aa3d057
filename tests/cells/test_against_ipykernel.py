"""One notebook on ipykernel by itself, through --kernel, and on the built-in interpreter."""

import base64
import contextlib
import re
import time
from concurrent.futures import ThreadPoolExecutor

from harness import TOP, wait_until
from harness.jupyter import Notebook

from cells import notebook

BEFORE = [*notebook.PLAIN, *notebook.OUTPUT, *notebook.ERRORS, *notebook.TASKS]
AFTER = [*notebook.AFTER_TASKS, *notebook.DISPLAY, *notebook.LIBRARIES]
SAME = BEFORE + AFTER
CELLS = SAME + [each.code for each in notebook.DIFFERENCES]


def comparable(value):
    """Without addresses, the numbers of files, and the pixels of a picture."""
    if isinstance(value, dict):
        return {key: notebook.PNG if key == "image/png" and base64.b64decode(each)[1:4] == b"PNG"
                else comparable(each) for key, each in value.items() if key != "traceback"}
    if isinstance(value, list):
        return list(map(comparable, value))
    return re.sub(r" at 0x\w+|ipykernel_\d+|\(\d+\.py", "", value) if isinstance(value,
                                                                                 str) else value


def run_all(run, is_marked):
    verdicts = list(map(run, BEFORE))
    wait_until(is_marked, "a task to run between cells")
    time.sleep(0.1)
    verdicts += map(run, CELLS[len(BEFORE):])
    return [comparable({key: verdict[key]
                        for key in ("stdout", "stderr", "result", "error", "outputs")})
            for verdict in verdicts]


def run_in(session):
    return run_all(session.eval, lambda: "marked" in session.sh("ls"))


def unequal(cells, ours, theirs):
    return "\n".join(f"{code!r}\n  {key}: {one[key]!r:.300}\n  in Jupyter: {other[key]!r:.300}"
                     for code, one, other in zip(cells, ours, theirs)
                     for key in one if one[key] != other[key])


def test_the_results_output_and_errors_are_jupyters(open_session, tmp_path):
    limits = "--timeout", "5m", "--memory", "2G"
    with contextlib.closing(Notebook(tmp_path)) as jupyter, ThreadPoolExecutor() as threads:
        theirs = threads.submit(run_all, jupyter.run, (tmp_path / "marked").exists)
        bridged = threads.submit(run_in, open_session("--kernel", "python3", *limits))
        ours = run_in(open_session("--python", *limits))
        theirs, bridged = theirs.result(), bridged.result()

    assert len(SAME) >= 100
    assert not (lines := unequal(SAME, ours, theirs)), lines
    assert not (lines := unequal(CELLS, bridged, theirs)), lines
    manual = (TOP / "docs/cells.md").read_text()
    for case, one, other in zip(notebook.DIFFERENCES, ours[len(SAME):], theirs[len(SAME):]):
        assert one != other and f"| {case.topic}" in manual, case
        one["error"] = one["error"] and one["error"]["type"]
        assert case.ours.items() <= one.items(), case

"""Describes an exception, however badly it behaves."""

import contextlib
import re
import traceback
from typing import Any, List, Tuple

OWN_FILES = "<runcage "
MAGIC = r"\s*(\w+\s*=\s*)?[!%]"
MAGIC_HINT = "Magics and ! commands need a Jupyter kernel: see --kernel.\n"


def is_own(file_name: str) -> bool:
    return file_name.startswith(OWN_FILES)


def frames_of(error: BaseException) -> Any:
    """From the cell's first, and not by an attribute that the exception's class could replace."""
    frames = first = vars(BaseException)["__traceback__"].__get__(error)
    while first and not first.tb_frame.f_code.co_filename.startswith("<cell "):
        first = first.tb_next
    return first or frames


def format_whole(error: BaseException) -> List[str]:
    summary = traceback.TracebackException(type(error), error, frames_of(error))
    summary.stack[:] = [frame for frame in summary.stack if not is_own(frame.filename)]
    lines = list(summary.format())
    if isinstance(error, SyntaxError) and re.match(MAGIC, error.text or ""):
        lines.append(MAGIC_HINT)
    return lines


def describe(error: BaseException) -> Tuple[str, str, str]:
    """Its type, its message and its traceback."""
    name = vars(type)["__name__"].__get__(type(error))
    message = "<exception str() failed>"
    with contextlib.suppress(BaseException):
        message = "".join(["", str(error)])  # a plain str, even from a subclass
    with contextlib.suppress(BaseException):
        return name, message, "".join(format_whole(error))
    lines = ["Traceback (most recent call last):\n"]
    with contextlib.suppress(BaseException):
        lines += traceback.format_list([frame for frame in traceback.extract_tb(frames_of(error))
                                        if not is_own(frame.filename)])
    return name, message, "".join([*lines, f"{name}: {message}\n"])

"""Takes cells from the init, one at a time, and writes the replies.

Descriptor 3 is a socket to the init. Each message brings a cell's three streams, a pipe with its
text, and one for the reply, whose format reply.h gives. One byte back says that it is done.
A message with no descriptors says that the cell under way is being interrupted.

The text's first line has a verb, which is cell, preload, tidy or reseed, the limit on each field of
the reply, the word "plain" if the caller shows only text, and those of variables.py.
"""

import array
import contextlib
import io
import itertools
import os
import socket
import struct
import sys
from typing import List, NamedTuple, Optional, Protocol, Tuple

from .outputs import Outputs
from .variables import Changes, Variables

REPLY_VERSION = 3
ABSENT = 0xFFFFFFFF
DESCRIPTORS = 5

INIT = socket.socket(fileno=3)
INIT.set_inheritable(False)
COUNTS = itertools.count(1)
VARIABLES = Variables()


class Answer(NamedTuple):
    result: Optional[str] = None
    # Its type, its message and its traceback.
    error: Optional[Tuple[str, str, str]] = None


class Interpreter(Protocol):
    def rest(self) -> None:
        """Between cells. It has to return once INIT is readable, and may do so before."""

    def run(self, code: str, outputs: Outputs) -> Answer: ...

    def set_variables(self, changes: Changes) -> None: ...

    def tidy(self) -> None:
        """Ahead of a dump that many will be copied from."""

    def reseed(self) -> None:
        """In a new copy."""


def shorten(data: bytes, limit: int) -> bytes:
    if len(data) <= limit:
        return data
    gap = b"\n[...]\n"[:limit]
    half = (limit - len(gap)) // 2
    return data[:half] + gap + data[len(data) - half:]


def encode_field(data: Optional[bytes]) -> bytes:
    return struct.pack("<I", ABSENT) if data is None else struct.pack("<I", len(data)) + data


def encode_text(text: Optional[str], limit: int) -> Optional[bytes]:
    return None if text is None else shorten(str.encode(text, "utf-8", "backslashreplace"), limit)


def encode_reply(answer: Answer, outputs: Outputs, count: Optional[int]) -> bytes:
    texts = answer.result, *(answer.error or [None] * 3)
    fields = [*(encode_text(text, outputs.limit) for text in texts), outputs.text(),
              b"" if outputs.is_cut else None, b"%d" % count if count else None]
    return struct.pack("<I", REPLY_VERSION) + b"".join(map(encode_field, fields))


def flush() -> None:
    for name in "stdout", "stderr", "__stdout__", "__stderr__":
        try:
            getattr(sys, name).flush()
        except BaseException:  # a cell may have put anything there
            pass


def take_streams(streams: List[int]) -> None:
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
    for stream in set(streams) - {0, 1, 2}:
        os.close(stream)


def send(pipe: int, data: bytes) -> None:
    """And closes it. A file object would add several system calls to each cell."""
    rest = memoryview(data)
    with contextlib.suppress(OSError):
        try:
            while rest:
                rest = rest[os.write(pipe, rest):]
        finally:
            os.close(pipe)


def run_with(interpreter: Interpreter, code: str, wishes: List[bytes], outputs: Outputs) -> Answer:
    if not (changes := VARIABLES.before(wishes)):
        return interpreter.run(code, outputs)
    interpreter.set_variables(changes)
    answer = interpreter.run(code, outputs)
    interpreter.set_variables(VARIABLES.after)
    return answer


def answer_cell(interpreter: Interpreter, text: int, reply: int) -> None:
    with io.FileIO(text) as file:
        head, _, code = file.readall().partition(b"\n")
    verb, limit, *wishes = head.split()
    outputs, process = Outputs(int(limit), b"plain" not in wishes), os.getpid()
    answer = Answer()
    if verb == b"reseed":
        interpreter.reseed()
    elif verb == b"tidy":
        interpreter.tidy()
    else:
        try:
            answer = run_with(interpreter, code.decode().lstrip("\ufeff"), wishes, outputs)
        except UnicodeDecodeError as error:
            message = f"the code is not UTF-8: {error}"
            answer = Answer(error=("UnicodeDecodeError", message, f"{message}\n"))
    flush()
    if os.getpid() != process:  # the cell has forked, and this is the child
        os._exit(answer.error is not None)
    if verb == b"cell":
        send(reply, encode_reply(answer, outputs, next(COUNTS) if code else None))
    else:
        send(reply, encode_text(": ".join((answer.error or ())[:2]), outputs.limit) or b"")


def receive() -> List[int]:
    fds = array.array("i")
    room = socket.CMSG_SPACE(DESCRIPTORS * fds.itemsize)
    message, control, _, _ = INIT.recvmsg(1, room, socket.MSG_CMSG_CLOEXEC)
    if not message:
        raise EOFError
    fds.frombytes(control[0][2] if control else b"")
    return list(fds)


def serve(interpreter: Interpreter) -> None:
    while True:
        take_streams([os.open(os.devnull, os.O_RDWR)] * 3)
        INIT.send(b".")
        fds: List[int] = []
        while not fds:
            interpreter.rest()
            fds = receive()
        *streams, text, reply = fds
        flush()
        take_streams(streams)
        answer_cell(interpreter, text, reply)

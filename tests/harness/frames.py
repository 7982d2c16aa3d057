"""Frames of the stream from a guest, as sandbox/stream/frame.h has them."""

import struct

DATA, ACK, CLOSE, OUTCOME, ENTRY, DONE = 1, 2, 3, 6, 7, 8
INPUT, OUTPUT, FILE = 0, 1, 5
FOLDER, LINK = 1, 2
COMMAND, GET, CHANGES, LEVEL, JOB, LOGS, SIGNAL, USER = 0, 3, 5, 7, 8, 9, 10, 11
READY, NO_FOLDER, NO_USER, RUNNING, MORE = 1, 4, 5, 9, 10


def frame(type, channel=0, fields=b"", payload=b"", size=None):
    size = len(payload) if size is None else size
    return struct.pack("=HBBI24s", 1, type, channel, size, fields) + payload


def data(channel, payload):
    return frame(DATA, channel, payload=payload)


def outcome(status=0, kind=0, numbers=(0, 0)):
    return frame(OUTCOME, fields=struct.pack("=IiiIII", kind, 0, status, 0, *numbers))


def entry(path, kind=0, size=0):
    return frame(ENTRY, fields=struct.pack("=IIQ", kind, 0, size), payload=path.encode())


def file(path, content):
    return entry(path, size=len(content)) + data(FILE, content) + frame(CLOSE, FILE)


def done(error=0, number=0):
    return frame(DONE, fields=struct.pack("=iI", -error, number))

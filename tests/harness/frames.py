"""Frames of the stream from a guest, as sandbox/stream/frame.h has them."""

import struct

DATA, ACK, CLOSE, OUTCOME, ENTRY, DONE = 1, 2, 3, 6, 7, 8
INPUT, OUTPUT, FILE = 0, 1, 5
LINK = 2


def frame(type, channel=0, fields=b"", payload=b"", size=None):
    size = len(payload) if size is None else size
    return struct.pack("=HBBI24s", 1, type, channel, size, fields) + payload


def data(channel, payload):
    return frame(DATA, channel, payload=payload)


def outcome(status=0):
    return frame(OUTCOME, fields=struct.pack("=IiiI", 0, 0, status, 0))


def entry(path, kind=0, size=0):
    return frame(ENTRY, fields=struct.pack("=IIQ", kind, 0, size), payload=path.encode())


def file(path, content):
    return entry(path, size=len(content)) + data(FILE, content) + frame(CLOSE, FILE)


def done():
    return frame(DONE)

"""Has nginx, redis or postgres do some work, and prints the answer: service_client.py NAME ADDRESS.

A program, so that it can run in another network namespace.
"""

import socket
import struct
import sys


def ask_nginx(stream):
    stream.write(b"GET / HTTP/1.0\r\n\r\n")
    stream.flush()
    return stream.read().partition(b"\r\n\r\n")[2]


def ask_redis(stream):
    stream.write(b"SET word hello\r\nSAVE\r\nGET word\r\n")
    stream.flush()
    answers = [stream.readline() for _ in range(4)]
    assert answers[:2] == [b"+OK\r\n"] * 2, answers
    return answers[3]


def ask_postgres(stream):
    def sized(content):
        return struct.pack("!I", len(content) + 4) + content

    stream.write(sized(struct.pack("!HH", 3, 0) + b"user\0postgres\0\0") + b"Q" + sized(
        b"CREATE TABLE IF NOT EXISTS words AS SELECT 'hello' AS word; SELECT word FROM words\0"))
    stream.flush()
    while True:
        kind, size = struct.unpack("!cI", stream.read(5))
        content = stream.read(size - 4)
        assert kind != b"E", content
        if kind == b"D":
            return content[6:]


if __name__ == "__main__":
    port, ask = {"nginx": (80, ask_nginx), "redis": (6379, ask_redis),
                 "postgres": (5432, ask_postgres)}[sys.argv[1]]
    with socket.create_connection((sys.argv[2], port), timeout=30) as connection:
        print(ask(connection.makefile("rwb")).decode().strip())

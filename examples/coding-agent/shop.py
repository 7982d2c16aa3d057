"""The project that the agent works on: a price, with a bug, and a dev server that shows it."""

from collections.abc import Callable
from wsgiref.simple_server import make_server


def total(prices: list[int], discount: int) -> int:
    """`discount` is in per cent."""
    return sum(prices) - discount


def page(_request: object, respond: Callable[..., object]) -> list[bytes]:
    respond("200 OK", [("Content-Type", "text/plain")])
    return [f"total: {total([150, 50], 10)}".encode()]


if __name__ == "__main__":
    make_server("127.0.0.1", 8000, page).serve_forever()

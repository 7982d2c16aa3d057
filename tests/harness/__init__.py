"""What the tests of the real programs share. docs/testing.md shows how to use it."""

from .bundle import Bundle, default_config
from .console import ConsoleSocket, Terminal, receive_fds
from .host import BUILD, IN_VM, SCRIPTS, TOP, is_cgroup2, probe, program, require, tool
from .leftovers import Snapshot
from .process import TIMEOUT, User, execute, is_alive, time_limits, wait_until
from .runtime import Container, Runtime

__all__ = [
    "BUILD", "IN_VM", "SCRIPTS", "TIMEOUT", "TOP",
    "Bundle", "ConsoleSocket", "Container", "Runtime", "Snapshot", "Terminal", "User",
    "default_config", "execute", "is_alive", "is_cgroup2", "probe", "program", "receive_fds",
    "require", "time_limits", "tool", "wait_until",
]

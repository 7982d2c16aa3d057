"""Processes and threads from before the dump. Prepare these first, while a fork is small."""

import ctypes
import signal
import subprocess
import threading
import time

from .memory import PAGE, SHARED, Area, Child, new_tag, page_of


def relatives_differ_at_the_same_addresses():
    area, shared, below = Area(), Area(1, SHARED), []

    def diverge():
        area.write(0, 32)
        area.discard(32, 40)

    def descend():
        below.append(Child(diverge=diverge, act=act, check=check))
        below[0]("diverge")

    def act():
        area.discard(24, 28)
        area.discard(-8)
        area.write(-16, -8)
        for each in below:
            each("act")

    def check():
        area.check()
        assert ctypes.string_at(shared.address, PAGE) != page_of(shared.tags[0])
        for each in below:
            each("check")

    child = Child(diverge=diverge, descend=descend, act=act, check=check)
    child("diverge")
    child("descend")
    below.append(child)
    area.write(16, 48)
    yield
    ctypes.memmove(shared.address, page_of(new_tag()), PAGE)
    act()
    yield check


def threads_run_on():
    area, turn, own, rounds = Area(), threading.Lock(), threading.local(), threading.Condition()

    def work(first):
        own.page = first
        while True:
            with turn:
                area.check(own.page, own.page + 1)
                area.write(own.page, own.page + 1)
                own.page = (own.page + 2) % len(area.tags)
            with rounds:
                done[first] += 1
                rounds.notify_all()
            time.sleep(0.01)

    def check():
        with rounds:
            before = list(done)
            assert rounds.wait_for(lambda: all(map(int.__gt__, done, before)), 20)
        with turn:
            area.check()

    done = [0, 0]
    for first in range(2):
        threading.Thread(target=work, args=[first], daemon=True).start()
    check()
    yield
    yield check


def a_c_program_keeps_the_rules():
    program = subprocess.Popen(["./memory_rules", "/tmp/ready"], stdin=subprocess.DEVNULL,
                               stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    assert program.stdout.readline() == "ready\n"
    yield

    def check():
        program.send_signal(signal.SIGUSR1)
        line = program.stdout.readline()
        assert line.startswith("right"), (line, program.poll())
    check()
    yield check

"""Random programs. Each logs what its memory holds, in which no address plays a part."""

import ctypes
import mmap
import random
import zlib

import numpy

from .allocators import jemalloc
from .memory import (
    MAP_FIXED, MREMAP_FIXED, MREMAP_MAYMOVE, NONE, PAGE, PRIVATE, READ, WRITE, libc, reserve)

SEEDS, STEPS, MOST_OBJECTS, MOST_PAGES = 6, 150, 9, 80


class Memory:
    def __init__(self, chance):
        self.chance = chance

    def any_size(self):
        return self.chance.randint(1, self.chance.choice([PAGE, MOST_PAGES * PAGE]))

    def fill(self, start, stop):
        ctypes.memset(self.address + start, self.chance.randint(1, 255), stop - start)

    def write(self):
        self.fill(*sorted(self.chance.randint(0, self.size) for _ in range(2)))

    def read(self):
        return zlib.crc32(ctypes.string_at(self.address, self.size))


class Mapping(Memory):
    steps = "write write read dontneed free_lazily resize resize move replace protect".split()

    def __init__(self, chance):
        super().__init__(chance)
        self.size, self.protection, self.whole = self.any_size(), WRITE, True
        self.address = libc.mmap(None, self.size, WRITE, PRIVATE, -1, 0)
        self.write()

    def any_size(self):
        return self.chance.randint(1, MOST_PAGES) * PAGE

    def any_part(self):
        start, stop = sorted(self.chance.sample(range(0, self.size + 1, PAGE), 2))
        return self.address + start, stop - start

    def allow(self, protection):
        if self.protection & protection != protection:
            self.protect(protection)

    def protect(self, protection=None):
        self.protection = protection or self.chance.choice([NONE, READ])
        libc.mprotect(self.address, self.size, self.protection)

    def fill(self, start, stop):
        self.allow(WRITE)
        super().fill(start, stop)

    def read(self):
        self.allow(READ)
        return super().read()

    def dontneed(self):
        libc.madvise(*self.any_part(), mmap.MADV_DONTNEED)

    def free_lazily(self):
        address, size = self.any_part()
        libc.madvise(address, size, mmap.MADV_FREE)
        self.fill(address - self.address, address - self.address + size)

    def resize(self, flags=MREMAP_MAYMOVE):
        if self.whole:
            size = self.any_size()
            to = reserve(size // PAGE) if flags & MREMAP_FIXED else None
            self.address, self.size = libc.mremap(self.address, self.size, size, flags, to), size

    def move(self):
        self.resize(MREMAP_MAYMOVE | MREMAP_FIXED)

    def replace(self):
        """Whether the kernel joins the parts again, as mremap needs, is up to the kernel."""
        libc.mmap(*self.any_part(), self.protection, PRIVATE | MAP_FIXED, -1, 0)
        self.whole = False

    def drop(self):
        libc.munmap(self.address, self.size)


class Block(Memory):
    steps = "write read resize".split()

    def __init__(self, chance):
        super().__init__(chance)
        self.library, self.size = chance.choice([libc, jemalloc]), self.any_size()
        if chance.random() < 0.5:
            self.address = self.library.calloc(1, self.size)
        else:
            self.address = self.library.malloc(self.size)
            self.fill(0, self.size)

    def resize(self):
        before, self.size = self.size, self.any_size()
        self.address = self.library.realloc(self.address, self.size)
        self.fill(min(before, self.size), self.size)

    def drop(self):
        self.library.free(self.address)
        if self.chance.random() < 0.3:
            libc.malloc_trim(0)


class Array(Memory):
    steps = "write read resize add".split()
    address = property(lambda self: self.array.ctypes.data)
    size = property(lambda self: self.array.size)

    def __init__(self, chance):
        super().__init__(chance)
        self.array = chance.choice([numpy.zeros, numpy.ones])(self.any_size(), numpy.uint8)

    def resize(self):
        self.array.resize(self.any_size(), refcheck=False)

    def add(self):
        self.array[::self.chance.randint(1, 3 * PAGE)] += 1

    def drop(self):
        del self.array


class Program:
    def __init__(self, seed):
        self.chance, self.objects, self.log = random.Random(seed), [], []

    def run(self):
        chance, objects = self.chance, self.objects
        for _ in range(STEPS):
            if len(objects) < MOST_OBJECTS:
                objects.append(chance.choice([Mapping, Mapping, Block, Block, Array])(chance))
            subject = chance.choice(objects)
            step = "drop" if chance.random() < 0.1 else chance.choice(subject.steps)
            last = subject.read() if step == "drop" else None
            result = getattr(subject, step)()
            self.log.append((type(subject).__name__, step, result or last))
            if step == "drop":
                objects.remove(subject)

    def outcome(self):
        return self.log + [each.read() for each in self.objects]


programs = []


def first_halves():
    programs.extend(map(Program, range(SEEDS)))
    for program in programs:
        program.run()


def second_halves():
    for program in programs:
        program.run()


def outcomes():
    return [program.outcome() for program in programs]

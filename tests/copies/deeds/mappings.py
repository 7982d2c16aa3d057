"""The kernel's rules for mappings."""

import ctypes
import errno
import mmap
import os
import tempfile

from . import memory
from .memory import (
    MADV_KEEPONFORK, MADV_WIPEONFORK, MAP_FIXED, MAP_FIXED_NOREPLACE, MREMAP_DONTUNMAP,
    MREMAP_FIXED, MREMAP_MAYMOVE, NONE, PAGE, PAGES, PRIVATE, READ, SHARED, WRITE, Area, Child,
    all_of, fails_with, in_child, is_mapped, libc, new_tag, page_of, reserve)

HALF = PAGES // 2


def dontneed_gives_zeros():
    area = Area()
    yield
    area.discard(-8)
    area.write(20, 24)
    area.check(24, 28)
    area.discard(16, 32)  # written since the dump, only read, and neither
    area.write(30, 31)
    yield area.check


def dontneed_gives_zeros_in_the_heap():
    """Some are small enough to come from the break, and the last has a mapping of its own."""
    areas, address = [], ctypes.c_void_p()
    for pages in 4, 16, PAGES:
        assert libc.posix_memalign(ctypes.byref(address), PAGE, pages * PAGE) == 0
        areas.append(Area(pages, at=address.value))
    yield
    for area in areas:
        area.discard(1)
    yield all_of(*areas)


def dontneed_gives_a_private_file_its_bytes_back():
    descriptor, _ = tempfile.mkstemp()
    in_file = [new_tag() for _ in range(16)]
    os.write(descriptor, b"".join(map(page_of, in_file)))
    area = Area(16, at=libc.mmap(None, 16 * PAGE, WRITE, mmap.MAP_PRIVATE, descriptor, 0))
    os.close(descriptor)
    yield
    area.advise(mmap.MADV_DONTNEED, 8)
    area.tags[8:] = in_file[8:]
    yield area.check


def madv_free_keeps_what_is_written_afterwards():
    area = Area()
    yield
    area.advise(mmap.MADV_FREE, HALF)
    area.write(HALF)
    yield area.check


def holes_read_as_zeros():
    area = Area(written=False)
    area.write(3, -8, 7)
    area.write(32, 64)
    area.discard(40, 48)
    yield
    area.write(-2, -1)
    yield area.check


def mremap_grows_in_place():
    room = reserve(PAGES + HALF)
    area = Area(at=libc.mmap(room, PAGES * PAGE, WRITE, PRIVATE | MAP_FIXED, -1, 0))
    yield
    libc.munmap(area.at(PAGES), HALF * PAGE)
    area.remap(PAGES + HALF)
    yield area.check


def mremap_shrinks_and_grows():
    area = Area()
    yield
    area.remap(HALF)
    area.remap(PAGES)
    yield area.check


def mremap_moves_and_grows():
    """It has holes, and pages that are written after the dump, and is one mapping all the same."""
    area = Area(PAGES + 16, written=False)
    next_to_it = Area(16, at=area.at(PAGES))
    del area.tags[PAGES:]
    area.write()
    area.discard(8, 40)
    yield
    area.write(60, 62)
    area.remap(2 * PAGES, MREMAP_MAYMOVE)
    yield all_of(area, next_to_it)


def mremap_moves_onto_other_memory():
    area, other = Area(HALF), Area()
    yield
    left = area.address
    area.remap(HALF + 8, MREMAP_MAYMOVE | MREMAP_FIXED, other.at(16))
    other.tags[16:HALF + 24] = area.tags
    libc.mmap(left, HALF * PAGE, WRITE, PRIVATE | MAP_FIXED_NOREPLACE, -1, 0)
    yield all_of(other, Area(HALF, at=left, written=False))


def mremap_leaves_zeros_behind():
    area = Area()
    yield
    left = Area(at=area.address, written=False)
    area.remap(PAGES, MREMAP_MAYMOVE | MREMAP_DONTUNMAP)
    yield all_of(area, left)


def a_new_mapping_in_the_same_place_is_empty():
    area = Area()
    yield
    libc.munmap(*area.span(-24))
    libc.mmap(*area.span(-24), WRITE, PRIVATE | MAP_FIXED_NOREPLACE, -1, 0)
    area.expect_zeros(-24)
    libc.mmap(*area.span(8, 24), WRITE, PRIVATE | MAP_FIXED, -1, 0)
    area.expect_zeros(8, 24)
    yield area.check


def protections_stay():
    readable, hidden, opened = Area(HALF), Area(HALF), Area(HALF)
    readable.protect(READ)
    hidden.protect(NONE)
    opened.protect(READ)
    yield
    opened.protect(WRITE)
    opened.write(0, None, 5)

    def check():
        with tempfile.TemporaryFile() as file, open("/dev/zero") as zeros:
            assert fails_with(errno.EFAULT, libc.read, zeros.fileno(), readable.at(HALF - 1), 1)
            assert fails_with(errno.EFAULT, libc.write, file.fileno(), hidden.at(HALF - 1), 1)
        hidden.protect(READ)
        all_of(readable, hidden, opened)()
        hidden.protect(NONE)
    yield check


def system_calls_read_and_write():
    source, target = Area(HALF), Area()
    yield
    with tempfile.TemporaryFile() as file:
        assert libc.write(file.fileno(), *source.span()) == HALF * PAGE
        os.lseek(file.fileno(), 0, os.SEEK_SET)
        assert libc.read(file.fileno(), *target.span(HALF)) == HALF * PAGE
        # The rest of a page that the kernel writes a part of has to be there too.
        os.lseek(file.fileno(), 0, os.SEEK_SET)
        assert libc.read(file.fileno(), target.at(5), 8) == 8
    target.tags[HALF:] = source.tags
    assert ctypes.string_at(target.at(5), 8) == page_of(source.tags[0])[:8]
    ctypes.memmove(target.at(5), page_of(target.tags[5]), 8)
    yield all_of(source, target)


def nobody_else_writes_here():
    """Each writes one page of its own, and would find that of any other."""
    areas = Area(HALF), Area(HALF, SHARED), Area(HALF, SHARED, written=False)
    yield
    for area in areas:
        area.write(memory.writer, memory.writer + 1)
    yield all_of(*areas)


def shared_memory_stays_shared_with_children():
    area = Area(HALF, SHARED)
    yield
    area.advise(mmap.MADV_DONTNEED)  # which loses nothing here
    area.tags[7] = new_tag()
    in_child(lambda: ctypes.memmove(area.at(7), page_of(area.tags[7]), PAGE))
    yield area.check


def a_child_has_the_memory_of_its_fork():
    area = Area()
    yield

    def disturb():
        area.write(0, 16)
        area.discard(16, 32)
    child = Child(check=area.check, disturb=disturb)
    area.write(-16)
    area.discard(-32, -16)
    for request in "disturb", "check":
        child(request)
    child.end()
    yield area.check


def wipeonfork_and_dontfork_hold():
    wiped, absent, kept, wiped_later = (Area(HALF) for _ in range(4))
    for area in wiped, kept:
        area.advise(MADV_WIPEONFORK)
    absent.advise(mmap.MADV_DONTFORK)
    yield
    kept.advise(MADV_KEEPONFORK)
    wiped_later.advise(MADV_WIPEONFORK)

    def look():
        assert not is_mapped(absent)
        wiped.expect_zeros()
        wiped_later.expect_zeros()
        all_of(wiped, wiped_later, kept)()
    in_child(look)
    yield all_of(wiped, absent, kept, wiped_later)

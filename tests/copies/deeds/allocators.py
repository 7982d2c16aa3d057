"""Real allocators. Their calloc does not clear memory that it takes to be fresh from the kernel."""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy

from .memory import PAGE, PAGES, Area, all_of, allocator, libc

# It purges what is freed at once. Only GLIBC_TUNABLES lets it be loaded this late.
os.environ["MALLOC_CONF"] = "dirty_decay_ms:0,muzzy_decay_ms:0,tcache:false"
jemalloc = allocator("libjemalloc.so.2")


def malloc(pages, library=libc):
    return Area(pages, at=library.malloc(pages * PAGE))


def calloc(pages, library=libc):
    return Area(pages, at=library.calloc(pages, PAGE), written=False)


def realloc(area, pages, library=libc):
    kept = min(pages, len(area.tags))
    area.address = library.realloc(area.address, pages * PAGE)
    area.tags = (area.tags + [0] * pages)[:pages]
    area.write(kept)


def realloc_of_large_blocks():
    grown, shrunk = malloc(4 * PAGES), malloc(4 * PAGES)
    assert min(grown.address, shrunk.address) > libc.sbrk(0), "they should need mremap"
    yield
    realloc(grown, 6 * PAGES)
    realloc(shrunk, PAGES)
    realloc(shrunk, 3 * PAGES)
    yield all_of(grown, shrunk)


def calloc_after_free_and_trim():
    blocks = [malloc(16) for _ in range(32)]
    yield
    for block in blocks[1:8] + blocks[9:]:
        libc.free(block.address)
    libc.malloc_trim(0)
    yield all_of(blocks[0], blocks[8], *(calloc(24) for _ in range(24)))


def the_arena_of_another_thread():
    """Such an arena shrinks by MADV_DONTNEED, and grows by mprotect."""
    def renew():
        for block in reversed(blocks[2:]):
            libc.free(block.address)
        return [calloc(24) for _ in range(24)]

    thread = ThreadPoolExecutor(1)
    blocks = thread.submit(lambda: [malloc(16) for _ in range(32)]).result()
    assert blocks[0].address > libc.sbrk(0)
    yield
    libc.free(blocks[1].address)
    yield all_of(blocks[0], *thread.submit(renew).result(20))


def jemalloc_counts_on_dontneed():
    blocks = [malloc(64, jemalloc) for _ in range(8)]
    yield
    for block in blocks[1:]:
        jemalloc.free(block.address)
    fresh = [calloc(64, jemalloc) for _ in range(7)]
    assert any(old.address <= new.at(32) < old.at(64) for old in blocks for new in fresh)
    realloc(blocks[0], 200, jemalloc)
    yield all_of(blocks[0], *fresh)


def numpy_arrays():
    """The largest is one for which numpy asks for huge pages."""
    count = 1 << 17
    resized, dropped, changed = numpy.arange(count), numpy.ones(count), numpy.arange(4 * count)
    sparse = numpy.zeros(count)
    sparse[::5000] = 1
    yield
    resized.resize(count // 2, refcheck=False)
    resized.resize(2 * count, refcheck=False)
    del dropped
    zeros = numpy.zeros(count)
    changed[-count:] *= 3

    def check():
        assert (resized[:count // 2] == numpy.arange(count // 2)).all()
        assert not resized[count // 2:].any() and not zeros.any()
        assert list(sparse.nonzero()[0]) == list(range(0, count, 5000))
        assert (changed[-count:] == 3 * numpy.arange(3 * count, 4 * count)).all()
        assert (changed[:-count] == numpy.arange(3 * count)).all()
    yield check

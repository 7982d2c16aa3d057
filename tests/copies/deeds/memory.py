"""The C library's calls, memory that knows what it should hold, and children that check theirs."""

import ctypes
import errno
import itertools
import mmap
import os
import traceback
from ctypes import c_int, c_long, c_size_t, c_void_p
from multiprocessing import Pipe

PAGE = mmap.PAGESIZE
PAGES = 96
NONE, READ, WRITE = 0, mmap.PROT_READ, mmap.PROT_READ | mmap.PROT_WRITE
PRIVATE, SHARED = mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS, mmap.MAP_SHARED | mmap.MAP_ANONYMOUS
MAP_FIXED, MAP_FIXED_NOREPLACE = 0x10, 0x100000
MREMAP_MAYMOVE, MREMAP_FIXED, MREMAP_DONTUNMAP = 1, 2, 4
MADV_WIPEONFORK, MADV_KEEPONFORK = 18, 19


def succeeded(result, function, _arguments):
    if result in (-1, None, c_void_p(-1).value):
        raise OSError(number := ctypes.get_errno(), f"{function.__name__}: {os.strerror(number)}")
    return result


def declare(function, result, *arguments):
    function.restype, function.argtypes = result, arguments
    if result:
        function.errcheck = succeeded


def allocator(name):
    library = ctypes.CDLL(name, use_errno=True)
    declare(library.malloc, c_void_p, c_size_t)
    declare(library.calloc, c_void_p, c_size_t, c_size_t)
    declare(library.realloc, c_void_p, c_void_p, c_size_t)
    declare(library.posix_memalign, c_int, c_void_p, c_size_t, c_size_t)
    declare(library.free, None, c_void_p)
    return library


libc = allocator("libc.so.6")
declare(libc.mmap, c_void_p, c_void_p, c_size_t, c_int, c_int, c_int, c_long)
declare(libc.mremap, c_void_p, c_void_p, c_size_t, c_size_t, c_int, c_void_p)
declare(libc.munmap, c_int, c_void_p, c_size_t)
declare(libc.madvise, c_int, c_void_p, c_size_t, c_int)
declare(libc.mprotect, c_int, c_void_p, c_size_t, c_int)
declare(libc.read, c_long, c_int, c_void_p, c_size_t)
declare(libc.write, c_long, c_int, c_void_p, c_size_t)
declare(libc.sbrk, c_void_p, c_long)

writer, serials = 0, itertools.count(1)


def sign(who):
    global writer
    writer = who


def new_tag():
    return 1 << 63 | writer << 32 | next(serials)


def page_of(tag):
    return tag.to_bytes(8, "little") * (PAGE // 8)


def reserve(pages):
    """Addresses between two guards, so that a hole in them is too small for anything else."""
    return libc.mmap(None, (pages + 2) * PAGE, NONE, PRIVATE, -1, 0) + PAGE


class Area:
    """Each page repeats a tag that no other has, or 0. Ranges are in pages, as a slice's are."""

    def __init__(self, pages=PAGES, flags=PRIVATE, at=None, written=True):
        at = at or libc.mmap(reserve(pages), pages * PAGE, WRITE, flags | MAP_FIXED, -1, 0)
        self.address, self.tags = at, [0] * pages
        if written:
            self.write()

    def at(self, page):
        return self.address + page * PAGE

    def pages(self, start=0, stop=None, step=1):
        return range(len(self.tags))[start:stop:step]

    def span(self, *part):
        pages = self.pages(*part)
        return self.at(pages.start), len(pages) * PAGE

    def write(self, *part):
        for page in reversed(self.pages(*part)):
            self.tags[page] = new_tag()
            ctypes.memmove(self.at(page), page_of(self.tags[page]), PAGE)

    def expect_zeros(self, *part):
        for page in self.pages(*part):
            self.tags[page] = 0

    def advise(self, advice, *part):
        libc.madvise(*self.span(*part), advice)

    def discard(self, *part):
        self.advise(mmap.MADV_DONTNEED, *part)
        self.expect_zeros(*part)

    def protect(self, protection, *part):
        libc.mprotect(*self.span(*part), protection)

    def remap(self, pages, flags=0, to=None):
        self.address = libc.mremap(*self.span(), pages * PAGE, flags, to)
        self.tags = (self.tags + [0] * pages)[:pages]

    def check(self, *part):
        for page in reversed(self.pages(*part)):
            found = ctypes.string_at(self.at(page), PAGE)
            assert found == page_of(self.tags[page]), (
                f"page {page} starts with {found[7::-1].hex()}, and should repeat "
                f"{self.tags[page]:016x}")


def all_of(*areas):
    return lambda: [area.check() for area in areas]


def fails_with(number, call, *arguments):
    try:
        call(*arguments)
    except OSError as error:
        return error.errno == number
    return False


def is_mapped(area):
    return not fails_with(errno.ENOMEM, area.advise, mmap.MADV_NORMAL)


class Child:
    """A fork of this process, which calls the function that it is asked for by name."""

    def __init__(self, **functions):
        self.connection, theirs = Pipe()
        self.pid = os.fork()
        if self.pid == 0:
            try:
                self.serve(theirs, functions)
            finally:
                os._exit(0)
        theirs.close()

    @staticmethod
    def serve(connection, functions):
        os.closerange(3, connection.fileno())
        os.closerange(connection.fileno() + 1, 1024)
        for stream in range(3):
            os.dup2(null := os.open(os.devnull, os.O_RDWR), stream)
            os.close(null)
        while request := connection.recv():
            name, who = request
            sign(who + 0x100)
            try:
                functions[name]()
                connection.send("")
            except Exception:
                connection.send(traceback.format_exc())

    def __call__(self, name):
        self.connection.send((name, writer))
        complaint = self.connection.recv()
        assert not complaint, f"in a child: {complaint}"

    def end(self):
        self.connection.send(None)
        self.connection.close()
        assert os.waitpid(self.pid, 0)[1] == 0


def in_child(function):
    child = Child(function=function)
    child("function")
    child.end()

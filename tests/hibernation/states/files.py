"""Files in the session's writable space: open, deleted, renamed and odd."""

import fcntl
import mmap
import os
import shutil
import struct

from . import ask, counting, in_child, run, spawn, state


def tally(fd):
    """Checks a descriptor by its offset and its content, and adds a byte."""
    def step():
        os.write(fd, b"x")
        assert os.pread(fd, 4096, 0) == b"x" * os.lseek(fd, 0, os.SEEK_CUR)
        return os.fstat(fd).st_size
    return counting(step)


def create(path):
    return os.open(path, os.O_RDWR | os.O_CREAT)


def descend(folder, depth, length):
    fd = os.open(folder, os.O_PATH)
    for _ in range(depth):
        os.mkdir("d" * length, dir_fd=fd)
        fd, above = os.open("d" * length, os.O_PATH, dir_fd=fd), fd
        os.close(above)
    return fd


@state()
def deleted_file(folder):
    fd = create(folder / "gone")
    (folder / "gone").unlink()
    return tally(fd)


@state()
def deleted_file_whose_name_is_taken(folder):
    fd = create(folder / "file")
    (folder / "file").unlink()
    (folder / "file").write_text("the newer one")
    counts = tally(fd)

    def check():
        counts()
        assert [path.read_text() for path in folder.iterdir()] == ["the newer one"]
    return check


@state()
def deleted_file_in_a_deleted_folder(folder):
    (folder / "a/b").mkdir(parents=True)
    fd = create(folder / "a/b/file")
    shutil.rmtree(folder / "a")
    return tally(fd)


@state(freezes="deleted file")
def deleted_file_whose_folder_is_now_a_file(folder):
    (folder / "a").mkdir()
    fd = create(folder / "a/file")
    shutil.rmtree(folder / "a")
    (folder / "a").touch()
    return tally(fd)


@state(freezes="deleted file")
def deleted_file_with_a_long_name(folder):
    fd = create(folder / ("n" * 255))
    (folder / ("n" * 255)).unlink()
    return tally(fd)


@state()
def unnamed_file(folder):
    return tally(os.open(folder, os.O_RDWR | os.O_TMPFILE))


@state()
def renamed_file(folder):
    (folder / "a").mkdir()
    fd = create(folder / "a/old")
    (folder / "a/old").rename(folder / "a/new")
    (folder / "a").rename(folder / "b")
    counts = tally(fd)

    def check():
        counts()
        assert os.path.samestat(os.fstat(fd), (folder / "b/new").stat())
    return check


@state()
def file_with_only_its_other_name(folder):
    fd = create(folder / "first")
    os.link(folder / "first", folder / "second")
    (folder / "first").unlink()
    counts = tally(fd)

    def check():
        counts()
        assert os.path.samestat(os.fstat(fd), (folder / "second").stat())
        assert os.listdir(folder) == ["second"]
    return check


@state()
def open_file_keeps_its_inode_number(folder):
    for number in range(50):
        (folder / f"passing{number}").touch()
        (folder / f"passing{number}").unlink()
    (folder / "later").mkdir()
    files = {path: create(path) for path in (folder / "b", folder / "later/a")}
    numbers = [os.fstat(fd).st_ino for fd in files.values()]

    def check():
        assert [path.stat().st_ino for path in files] == numbers
    return check


@state()
def deep_file(folder):
    return tally(os.open("file", os.O_RDWR | os.O_CREAT, dir_fd=descend(folder, 16, 200)))


@state()
def many_nested_folders(folder):
    return tally(os.open("file", os.O_RDWR | os.O_CREAT, dir_fd=descend(folder, 1500, 1)))


@state(freezes="path")
def too_deep_file(folder):
    bottom = descend(folder, 21, 200)
    os.close(os.open("file", os.O_CREAT, dir_fd=bottom))
    os.close(bottom)

    def check():
        assert run("find", folder, "-type", "f", "-printf", "%d") == "22"
    return check


@state()
def odd_files(folder):
    for name in b"\xff\xfe", b"-rf", b"new\nline", b"back\\slash", b" *", b"n" * 255:
        with open(os.path.join(bytes(folder), name), "wb") as file:
            file.write(name)
    with open(folder / "sparse", "wb") as file:
        file.seek(900 << 20)
        file.write(b"end")
    os.mkfifo(folder / "fifo")
    os.symlink("/no/such/../place", folder / "link")
    os.link(folder / "-rf", folder / "hard")
    os.utime(folder / "hard", ns=(1, -123456789))
    os.setxattr(folder / "hard", "user.note", b"\0kept")
    run("setfacl", "-m", "u:77:r", folder / "hard")
    (folder / "closed").mkdir(mode=0)

    def survey():
        stats = {name: os.lstat(folder / name) for name in os.listdir(folder)}
        return ({name: (each.st_mode, each.st_nlink, each.st_mtime_ns, each.st_uid, each.st_blocks)
                 for name, each in stats.items()}, os.readlink(folder / "link"),
                {key: os.getxattr(folder / "hard", key) for key in os.listxattr(folder / "hard")})
    before = survey()

    def check():
        assert survey() == before, (survey(), before)
    return check


@state()
def deleted_working_folder(folder):
    (folder / "gone").mkdir()
    shell = spawn("sh", cwd=folder / "gone")
    ask(shell, "n=0; echo")
    (folder / "gone").rmdir()
    return counting(lambda: ask(shell, "echo $((n += 1))"))


@state()
def deleted_working_folders_whose_name_is_taken(folder):
    shells = []
    for _ in range(2):
        (folder / "build").mkdir()
        shells.append(spawn("sh", cwd=folder / "build"))
        ask(shells[-1], "echo")
        (folder / "build").rmdir()
    (folder / "build").mkdir()

    def check():
        assert [ask(shell, "stat -c %h .") for shell in shells] == ["0", "0"]
        assert os.listdir(folder) == ["build"]
    return check


@state(freezes="deleted folder")
def deleted_working_folder_in_a_deleted_folder(folder):
    (folder / "a/b").mkdir(parents=True)
    shell = spawn("sh", cwd=folder / "a/b")
    ask(shell, "echo")
    shutil.rmtree(folder / "a")

    def check():
        assert ask(shell, "echo on") == "on" and os.listdir(folder) == []
    return check


@state()
def deleted_program(folder):
    shutil.copy("/bin/dash", folder)
    shell = spawn(folder / "dash")
    ask(shell, "n=0; echo")
    (folder / "dash").unlink()
    return counting(lambda: ask(shell, "echo $((n += 1))"))


@state()
def mapped_file(folder):
    (folder / "file").write_bytes(bytes(8192))
    with open(folder / "file", "r+b") as file:
        shared = mmap.mmap(file.fileno(), 0)

    def step():
        shared[5000] += 1
        return (folder / "file").read_bytes()[5000]
    return counting(step)


@state()
def file_locks(folder):
    whole, part, by_description = (create(folder / name) for name in "abc")
    fcntl.flock(whole, fcntl.LOCK_EX)
    fcntl.lockf(part, fcntl.LOCK_EX, 10, 5)
    fcntl.fcntl(by_description, fcntl.F_OFD_SETLK, struct.pack("hhqqi", fcntl.F_WRLCK, 0, 0, 0, 0))

    def try_all():
        for name, lock in ("a", fcntl.flock), ("b", fcntl.lockf), ("c", fcntl.lockf):
            try:
                lock(create(folder / name), fcntl.LOCK_EX | fcntl.LOCK_NB)
                os._exit(1)
            except BlockingIOError:
                pass

    def check():
        assert os.waitpid(in_child(try_all), 0)[1] == 0
    return check


@state()
def named_pipe_with_data(folder):
    os.mkfifo(folder / "fifo")
    fd = os.open(folder / "fifo", os.O_RDWR | os.O_NONBLOCK)
    os.write(fd, b"1")

    def step():
        number = int(os.read(fd, 100))
        (folder / "fifo").write_text(str(number + 1))
        return number
    return counting(step)


@state()
def folder_that_has_been_listed(folder):
    for name in "abc":
        (folder / name).touch()
    listing = os.scandir(folder)
    next(listing)
    rest = []

    def check():
        rest.extend(listing)
        assert len(rest) == 2
    return check


@state(freezes="half-way through")
def folder_that_is_being_listed(folder):
    for number in range(3000):
        (folder / f"{number:040}").touch()
    listing = os.scandir(folder)
    seen = [next(listing).name]

    def check():
        seen.append(next(listing).name)
        assert len(set(seen)) == len(seen)
    return check

"""Objects of the kernel's that a process can hold."""

import ctypes
import fcntl
import mmap
import os
import pty
import select
import signal
import struct
import threading
import tty

from . import counting, in_child, state, status, until

libc = ctypes.CDLL(None, use_errno=True)
libc.shmat.restype = ctypes.c_void_p
IN_CREATE = 0x100


def ok(result):
    assert result >= 0, os.strerror(ctypes.get_errno())
    return result


def watch(path, mask):
    fd = ok(libc.inotify_init1(os.O_NONBLOCK))
    ok(libc.inotify_add_watch(fd, bytes(path), mask))
    return fd


@state()
def inotify_watch(folder):
    fd = watch(folder, IN_CREATE)

    def step():
        (folder / str(len(os.listdir(folder)) + 1)).touch()
        return os.read(fd, 4096)[16:].rstrip(b"\0").decode()
    return counting(step)


@state(freezes="inotify")
def inotify_event_that_is_unread(folder):
    fd = watch(folder, IN_CREATE)
    (folder / "1").touch()

    def step():
        name = os.read(fd, 4096)[16:].rstrip(b"\0").decode()
        (folder / str(int(name) + 1)).touch()
        return name
    return counting(step)


@state()
def epoll_with_eventfd_and_timerfd(folder):
    poller, event, timer = select.epoll(), os.eventfd(1), ok(libc.timerfd_create(1, 0))
    ok(libc.timerfd_settime(timer, 0, struct.pack("4q", 0, 1000000, 0, 1000000), None))
    for fd in event, timer:
        poller.register(fd, select.EPOLLIN)

    def step():
        os.read(timer, 8)
        until(lambda: len(poller.poll(1)) == 2)
        number = os.eventfd_read(event)
        os.eventfd_write(event, number + 1)
        return number
    return counting(step)


@state()
def sealed_memfd(folder):
    fd = os.memfd_create("kept", os.MFD_ALLOW_SEALING)
    os.write(fd, b"sealed")
    fcntl.fcntl(fd, fcntl.F_ADD_SEALS, fcntl.F_SEAL_WRITE)

    def check():
        assert os.pread(fd, 9, 0) == b"sealed"
        assert fcntl.fcntl(fd, fcntl.F_GET_SEALS) == fcntl.F_SEAL_WRITE
    return check


@state()
def memory_shared_with_a_child(folder):
    shared, (asked, ask) = mmap.mmap(-1, 4096), os.pipe()

    def serve():
        while os.read(asked, 1):
            shared[0] += 1
    in_child(serve)

    def step():
        before = shared[0]
        os.write(ask, b".")
        until(lambda: shared[0] != before)
        return shared[0]
    return counting(step)


@state()
def system_v_ipc(folder):
    memory = ctypes.c_int.from_address(libc.shmat(ok(libc.shmget(0, 4096, 0o600)), None, 0))
    semaphore, queue = ok(libc.semget(0, 1, 0o600)), ok(libc.msgget(0, 0o600))
    ok(libc.msgsnd(queue, struct.pack("qi", 1, 1), 4, 0))

    def step():
        message = ctypes.create_string_buffer(12)
        memory.value += 1
        ok(libc.semop(semaphore, struct.pack("3h", 0, 1, 0), 1))
        ok(libc.msgrcv(queue, message, 4, 0, 0o4000))
        ok(libc.msgsnd(queue, struct.pack("qi", 1, memory.value + 1), 4, 0))
        assert struct.unpack("qi", message)[1] == libc.semctl(semaphore, 0, 12) == memory.value
        return memory.value
    return counting(step)


@state(freezes="message queue")
def posix_message_queue(folder):
    name = b"/" + os.urandom(4).hex().encode()

    def use(number=None):
        queue = ok(libc.mq_open(name, os.O_RDWR | os.O_CREAT | os.O_NONBLOCK, 0o600, None))
        message = ctypes.create_string_buffer(8192)
        if number is None:
            ok(libc.mq_receive(queue, message, 8192, None))
            number = message.raw[0]
        ok(libc.mq_send(queue, bytes([number + 1]), 1, 0))
        os.close(queue)
        return number
    use(0)
    return counting(use)


@state()
def full_pipe(folder):
    reader, writer = os.pipe()
    os.write(writer, b"".join(bytes([number]) * 4096 for number in range(1, 17)))
    return counting(lambda: set(os.read(reader, 4096)).pop())


@state(freezes="terminal")
def terminal_with_unread_input(folder):
    master, peer = pty.openpty()
    tty.setraw(peer)
    os.write(master, b"\1")

    def step():
        assert select.select([peer], [], [], 10)[0]
        number = os.read(peer, 1)[0]
        os.write(master, bytes([number + 1]))
        until(lambda: select.select([peer], [], [], 0)[0])
        return number
    return counting(step)


def read_through(fd, end):
    found = b""
    while not found.endswith(end):
        assert select.select([fd], [], [], 10)[0], found
        found += os.read(fd, 1)
    return found


@state(freezes="terminal")
def terminal_with_unread_output(folder):
    master, peer = pty.openpty()
    os.write(peer, b"one\ntwo.")

    def check():
        assert read_through(master, b".") == b"one\r\ntwo."
        os.write(peer, b"one\ntwo.")
    return check


@state(freezes="terminal")
def terminal_with_half_a_line(folder):
    master, peer = pty.openpty()

    def begin():
        os.write(master, b"half a li")
        read_through(master, b"li")

    def check():
        os.write(master, b"ne\n")
        assert read_through(peer, b"\n") == b"half a line\n"
        begin()
    begin()
    return check


@state()
def blocked_signal_that_is_pending(folder):
    (asked, ask), (answers, answer) = os.pipe(), os.pipe()

    def serve():
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR2])
        os.kill(os.getpid(), signal.SIGUSR2)
        while os.read(asked, 1):
            os.write(answer, bytes([signal.SIGUSR2 in signal.sigpending()]))
    in_child(serve)

    def check():
        os.write(ask, b".")
        assert os.read(answers, 1) == b"\1"
    check()
    return check


@state()
def pidfd_of_a_child(folder):
    pid = in_child(signal.pause)
    fd = os.pidfd_open(pid)

    def check():
        for number, letter in (signal.SIGSTOP, "T"), (signal.SIGCONT, "S"):
            signal.pidfd_send_signal(fd, number)
            until(lambda: status(pid) == letter)
    return check


@state()
def open_files_of_proc(folder):
    files = [os.open(f"/proc/{name}", os.O_RDONLY) for name in ("self/stat", "meminfo", "self/fd")]

    def check():
        assert os.pread(files[0], 99, 0).split()[0] == b"%d" % os.getpid()
        assert os.pread(files[1], 8, 0) == b"MemTotal" and str(files[2]) in os.listdir(files[2])
    return check


def open_in_thread(then):
    opened = []
    thread = threading.Thread(daemon=True, target=lambda: (
        opened.append(os.open("/proc/thread-self/stat", os.O_RDONLY)), then()))
    thread.start()
    return thread, until(lambda: opened)[0]


@state(freezes="/proc/")
def proc_file_of_an_ended_thread(folder):
    thread, fd = open_in_thread(lambda: None)
    until(lambda: not os.path.exists(f"/proc/self/task/{thread.native_id}"))

    def check():
        assert f"/task/{thread.native_id}/" in os.readlink(f"/proc/self/fd/{fd}")
    return check


@state(freezes="/proc/")
def proc_file_of_a_live_thread(folder):
    thread, fd = open_in_thread(threading.Event().wait)

    def check():
        assert int(os.pread(fd, 99, 0).split()[0]) == thread.native_id
    return check


@state(freezes="fdinfo")
def proc_file_of_a_descriptor(folder):
    later = os.dup2(os.open("/dev/null", os.O_RDONLY), 900)
    fd = os.open(f"/proc/self/fdinfo/{later}", os.O_RDONLY)

    def check():
        assert os.pread(fd, 4, 0) == b"pos:"
    return check

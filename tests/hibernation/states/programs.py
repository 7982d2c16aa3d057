"""Programs as people run them."""

import concurrent.futures
import glob
import json
import logging.handlers
import multiprocessing
import os
import socket
import sqlite3
import subprocess
import sys
import urllib.request

from . import ask, counting, run, spawn, state, until

LISTEN, TIME_WAIT = "0A", "06"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def connect(port):
    def attempt():
        try:
            return socket.create_connection(("127.0.0.1", port))
        except ConnectionRefusedError:
            return None
    return until(attempt)


def get(port):
    """Returns once the server has closed its end too, since a half-closed one only freezes."""
    def states():
        rows = (line.split() for table in glob.glob("/proc/net/tcp*") for line in open(table))
        return {row[3] for row in rows if row[1].endswith(f":{port:04X}")}
    with urllib.request.urlopen(f"http://127.0.0.1:{port}/") as answer:
        text = answer.read().decode()
    until(lambda: states() <= {LISTEN, TIME_WAIT})
    return text


def follows(path, *options):
    path.write_text("0\n")
    tail = spawn("tail", *options, path)
    assert tail.stdout.readline() == "0\n"

    def step():
        with path.open("r+") as log:
            print(len(log.readlines()), file=log)
        return tail.stdout.readline().strip()
    return counting(step)


@state()
def tail_f(folder):
    return follows(folder / "log", "-f")


@state()
def tail_by_name_with_a_pid(folder):
    return follows(folder / "log", "-F", f"--pid={os.getpid()}")


@state(heavy=True)
def joblib_workers(folder):
    import joblib

    def check():
        assert joblib.Parallel(2)(joblib.delayed(pow)(n, 2) for n in range(4)) == [0, 1, 4, 9]
    check()
    return check


def keeps_its_workers(pool):
    def check():
        assert list(pool.map(abs, range(-3, 0))) == [3, 2, 1]
    check()
    return check


@state(heavy=True)
def multiprocessing_pool(folder):
    return keeps_its_workers(multiprocessing.Pool(3))


@state(heavy=True)
def process_pool_by_spawn(folder):
    return keeps_its_workers(concurrent.futures.ProcessPoolExecutor(
        2, multiprocessing.get_context("spawn")))


@state(heavy=True)
def multiprocessing_manager(folder):
    manager = multiprocessing.Manager()
    shared = manager.list()
    return counting(lambda: (shared.append(1), len(shared), manager)[1])


@state(heavy=True)
def numpy_with_its_threads(folder):
    import numpy
    matrix = numpy.eye(300)

    def step():
        matrix[0, 0] += 1
        return int((matrix @ numpy.eye(300))[0, 0]) - 1
    return counting(step)


@state()
def asyncio_server_with_a_client(folder):
    port = free_port()
    spawn(sys.executable, "-c", f"""if True:
        import asyncio, itertools
        async def serve(reader, writer):
            for number in itertools.count(1):
                await reader.readline()
                await asyncio.sleep(0.001)
                writer.write(b"%d" % number)
        async def main():
            await (await asyncio.start_server(serve, "127.0.0.1", {port})).serve_forever()
        asyncio.run(main())""")
    client = connect(port)
    return counting(lambda: (client.send(b"\n"), client.recv(9).decode())[1])


@state()
def python_logging_to_a_watched_file(folder):
    handler = logging.handlers.WatchedFileHandler(folder / "log")

    def step():
        handler.emit(logging.makeLogRecord({"msg": "line"}))
        return len((folder / "log").read_text().split())
    return counting(step)


def database(path, journal):
    connection = sqlite3.connect(path)
    connection.executescript(f"pragma journal_mode = {journal}; create table t (n)")

    def step():
        connection.execute("insert into t values (1)")
        connection.commit()
        return run("sqlite3", path, "select count(*) from t")
    return counting(step)


@state()
def sqlite(folder):
    for number in range(9):
        (folder / str(number)).touch()
    return database(folder / "db", "delete")


@state()
def sqlite_with_a_write_ahead_log(folder):
    return database(folder / "db", "wal")


@state()
def sqlite_in_a_transaction(folder):
    shell = spawn("sqlite3", folder / "db")
    ask(shell, "create table t (n); begin; select 1;")
    return counting(lambda: ask(
        shell, "commit; begin; insert into t values (1); select count(*) from t;"))


@state()
def git_that_answers_queries(folder):
    run("git", "init", "-q", folder)
    git = spawn("git", "-C", folder, "cat-file", "--batch-check=%(objectsize)")
    sizes = iter(range(1, 99))
    return counting(lambda: ask(git, run("git", "-C", folder, "hash-object", "-w", "--stdin",
                                         input="x" * next(sizes))))


@state()
def perl_with_an_alarm(folder):
    perl = spawn("perl", "-e", '$| = 1; alarm 900; print alarm(900) ? ++$n : "", "\n" while <>')
    return counting(lambda: ask(perl))


@state(heavy=True)
def tmux_with_a_shell(folder):
    tmux = ["tmux", "-S", folder / "socket"]
    run(*tmux, "new-session", "-d", "bash", "--norc")
    calls = []

    def check():
        calls.append(None)
        run(*tmux, "send-keys", "echo at$((n += 1))", "Enter")
        until(lambda: f"at{len(calls)}" in run(*tmux, "capture-pane", "-p"))
    check()
    return check


@state(heavy=True)
def node_server_with_a_worker_and_a_watch(folder):
    port = free_port()
    spawn("node", "-e", f"""
        const worker = new (require('worker_threads').Worker)(`let n = 0;
            const port = require('worker_threads').parentPort;
            port.on('message', () => port.postMessage(++n))`, {{eval: true}});
        require('fs').watch('{folder}', () => {{}});
        require('http').createServer((_, answer) => {{
            worker.once('message', n => answer.end(String(n)));
            worker.postMessage(0);
        }}).listen({port})""")
    connect(port).close()
    return counting(lambda: get(port))


@state(heavy=True)
def java(folder):
    (folder / "Count.java").write_text("""class Count { public static void main(String[] none) {
        var lines = new java.util.Scanner(System.in);
        for (int n = 1; lines.hasNextLine(); n++) {
            lines.nextLine();
            System.gc();
            System.out.println(n);
        }}}""")
    machine = spawn("java", "-XX:TieredStopAtLevel=1", folder / "Count.java")
    return counting(lambda: ask(machine))


@state(heavy=True)
def redis_with_a_client(folder):
    port = free_port()
    spawn("redis-server", "--port", port, "--dir", folder, stdout=subprocess.DEVNULL)
    client = connect(port)
    return counting(lambda: (client.send(b"INCR n\r\n"), int(client.recv(99)[1:]))[1])


@state(heavy=True)
def postgres_in_a_transaction(folder):
    programs, port = max(glob.glob("/usr/lib/postgresql/*/bin")), free_port()
    run(f"{programs}/initdb", "--no-sync", folder / "data")
    run(f"{programs}/pg_ctl", "start", "-D", folder / "data", "-l", folder / "log", "-o",
        f"-k {folder} -p {port} -c shared_buffers=8MB")
    psql = [f"{programs}/psql", "-qAt", "-p", port, "-d", "postgres"]
    client = spawn(*psql, "-h", "127.0.0.1")
    ask(client, "create table t (n int); begin; select 1;")

    def step():
        ask(client, "insert into t values (1); commit; checkpoint; begin; select 1;")
        return run(*psql, "-h", folder, "-c", "select count(*) from t")
    return counting(step)


@state(heavy=True)
def chromium_with_a_page(folder):
    (commands, to_browser), (from_browser, answers) = os.pipe(), os.pipe()
    spawn("bash", "-c", f'exec "$@" 3<&{commands} 4>&{answers}', "-", "/usr/lib/chromium/chromium",
          "--headless", "--no-sandbox", "--disable-gpu", "--no-first-run", "--disable-sync",
          "--disable-background-networking", "--disable-component-update",
          "--remote-debugging-pipe", f"--user-data-dir={folder}", "about:blank",
          pass_fds=(commands, answers), stdout=subprocess.DEVNULL)
    os.close(answers)

    def call(method, session=None, **params):
        os.write(to_browser, json.dumps({"id": 1, "method": method, "params": params,
                                         **(session or {})}).encode() + b"\0")
        while "id" not in (answer := json.loads(b"".join(iter(read_byte, b"\0")))):
            pass
        return answer["result"]

    def read_byte():
        byte = os.read(from_browser, 1)
        assert byte, "the browser has ended"
        return byte

    page = call("Target.attachToTarget", flatten=True,
                **call("Target.createTarget", url="about:blank"))
    return counting(lambda: call("Runtime.evaluate", page, expression=(
        "document.body.append('x'), document.body.innerText.length"))["result"]["value"])

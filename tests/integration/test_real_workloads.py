"""Programs that people really run do their work under the default profile."""

import pytest
from harness import program

pytestmark = pytest.mark.not_in_vm

PYTHON = """
import multiprocessing, numpy, pathlib, sqlite3, tempfile

def trace(n):
    return int(numpy.trace(numpy.eye(n) @ numpy.full((n, n), 2.0)))

if __name__ == "__main__":
    for method in "fork", "spawn":
        with multiprocessing.get_context(method).Pool(2) as pool:
            print(pool.map(trace, [100, 200]))
    with tempfile.TemporaryDirectory() as folder:
        numpy.save(folder + "/a", numpy.arange(5))
        print(numpy.load(folder + "/a.npy", mmap_mode="r").sum())
    print(sqlite3.connect(pathlib.Path.home() / "db").execute("create table t (a)").rowcount)
"""

NODE = """
const {Worker} = require("worker_threads");
const {execSync} = require("child_process");
const server = require("http").createServer((_, reply) => reply.end(execSync("echo served")));
server.listen(80, "127.0.0.1", async () => {
  console.log((await (await fetch("http://127.0.0.1/")).text()).trim());
  new Worker("require('worker_threads').parentPort.postMessage(6 * 7)", {eval: true})
    .on("message", (answer) => { console.log(answer); process.exit(); });
});
"""

C = """
#include <pthread.h>
#include <stdio.h>
static void *work(void *text) { puts(text); return NULL; }
int main(void) { pthread_t t; return pthread_create(&t, 0, work, "built") || pthread_join(t, 0); }
"""


@pytest.mark.parametrize("name, source, command, expected", [
    ("python3", PYTHON, "python3 /work.python3", "[200, 400]\n[200, 400]\n10\n-1"),
    ("node", NODE, "node /work.node.js", "served\n42"),
    ("gcc", C, "gcc -O2 -pthread -x c /work.gcc -o ~/work && ~/work", "built"),
], ids=["python", "node", "gcc"])
def test_real_work(runtime, host_bundle, name, source, command, expected):
    program(name)
    path = next(word for word in command.split() if word.startswith("/work."))
    (host_bundle.rootfs / path[1:]).write_text(source)
    host_bundle.process["user"] = {"uid": 1000, "gid": 1000}
    assert runtime.sh(host_bundle, command) == expected

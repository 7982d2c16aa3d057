"""Real programs under the default limits."""

import pytest

from harness.wheels import make_wheel

pytestmark = pytest.mark.not_in_vm

# The only option that these tests set: a busy machine must not fail them.
PATIENT = "--timeout", "0"


def work(sandbox, script, *args):
    verdict = sandbox.verdict(*PATIENT, *args, "sh", "-ec", script)
    assert (verdict["exit_code"], verdict["limits_hit"]) == (0, []), verdict
    return verdict["stdout"].strip()


def test_pandas_reads_a_csv_and_saves_a_plot(sandbox, folder):
    (folder / "sales.csv").write_text("city,amount\nOslo,40\nLima,7\nOslo,2\n")
    (folder / "plot.py").write_text(
        "import pandas\n"
        "totals = pandas.read_csv('sales.csv').groupby('city').amount.sum()\n"
        "totals.plot.bar().figure.savefig('plot.png')\n"
        "print(totals['Oslo'])\n")
    assert work(sandbox, "python3 plot.py", "--input", f"{folder}:.", "--output", folder) == "42"
    assert (folder / "plot.png").read_bytes().startswith(b"\x89PNG")


def test_multiprocessing(anyones_sandbox):
    code = "import multiprocessing; print(sum(multiprocessing.Pool(4).map(abs, range(-9, 0))))"
    assert work(anyones_sandbox, f"python3 -c '{code}'") == "45"


def test_a_virtual_environment_with_a_local_wheel(sandbox, folder):
    wheel = make_wheel(folder, "answer", {"answer.py": "print(42)"})
    script = "python3 -m venv v; v/bin/pip -q install --no-index *.whl; v/bin/python -m answer"
    assert work(sandbox, script, "--input", wheel) == "42"


JAVA = """class Main { public static void main(String[] args) {
    System.out.println(Runtime.getRuntime().maxMemory() < 512 << 20 ? 42 : 0); } }"""
NODE = """require("http").createServer((_, reply) => reply.end("42")).listen(80, async () => {
    console.log(await (await fetch("http://127.0.0.1")).text()); process.exit() })"""


@pytest.mark.parametrize("script", [
    f"node -e '{NODE}'",
    """echo 'int main() { __builtin_puts("42"); }' >a.c; cc -O2 a.c; ./a.out""",
    f"echo '{JAVA}' >Main.java; javac Main.java; java Main",
    "git init -q; git config --global user.email a@example.com; echo 42 >a; git add a; "
    "git commit -qm one; git clone -q . /tmp/clone; cat /tmp/clone/a",
], ids=["node", "gcc", "java", "git"])
def test_tools(sandbox, script):
    assert work(sandbox, script) == "42"

"""Runs cells on a Jupyter kernel.

The process that the init has started becomes the kernel, so its interrupts, its limits and its end
are those of any interpreter. A process beside it, the bridge, takes the cells and speaks Jupyter's
protocol: https://jupyter-client.readthedocs.io/en/stable/messaging.html
"""

import contextlib
import json
import os
import re
import shlex
import signal
import sys
import time
import traceback
from typing import Any, Callable, Dict, Iterator, List, NoReturn, Optional, Tuple

from .outputs import Bundle, Outputs
from .protocol import INIT, Answer, receive, serve
from .variables import Changes

# The host passes on what was written to the standard error: see EXIT_EXPLAINED in interpreter.c.
EXIT_EXPLAINED = 78
READY_WITHIN_SECONDS = 120
EXIT_WITHIN_SECONDS = 5
ASK_EVERY_MS = 200
COLOURS = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
PACKAGES = {
    "python3": "ipykernel (pip install ipykernel, or apt install python3-ipykernel)",
    "ir": "IRkernel (apt install r-cran-irkernel)",
}
# Kernels that are known to take Unix sockets, which a dump keeps more surely than TCP connections.
TAKES_IPC = "ipykernel", "IRkernel"
RESEED = {
    "python": "[m.seed() for m in map(__import__('sys').modules.get, ['random', 'numpy.random'])"
              " if m]",
    "r": "if (exists('.Random.seed')) set.seed(NULL)",
}
# For each language: how to quote a text, to set a variable, and to remove one.
SCRIPT_VARIABLES = json.dumps, "void (process.env[{}] = {});", "void delete process.env[{}];"
VARIABLES: Dict[str, Tuple[Callable[[str], str], str, str]] = {
    "python": (ascii, "__import__('os').environ[{}] = {}",
               "__import__('os').environ.pop({}, None);"),
    "r": (lambda text: json.dumps(text, ensure_ascii=False),
          "invisible(do.call(Sys.setenv, setNames(list({1}), {0})))",
          "invisible(Sys.unsetenv({}))"),
    "bash": (shlex.quote, "export {}={}", "unset {}"),
    "javascript": SCRIPT_VARIABLES,
    "typescript": SCRIPT_VARIABLES,
}

# Its type, the id of the request that caused it, and its content.
Message = Tuple[str, Optional[str], Dict[str, Any]]


def explain(message: str) -> NoReturn:
    os.write(2, message.encode("utf-8", "replace"))
    os._exit(EXIT_EXPLAINED)


def write(stream: Any, text: str) -> None:
    with contextlib.suppress(OSError):
        stream.buffer.write(text.encode("utf-8", "backslashreplace"))
        stream.flush()


def describe(content: Dict[str, Any]) -> Tuple[str, str, str]:
    name, message = str(content.get("ename", "Aborted")), str(content.get("evalue", ""))
    lines = [str(line).rstrip("\n") for line in content.get("traceback") or [f"{name}: {message}"]]
    return name, message, COLOURS.sub("", "\n".join(lines)) + "\n"


class Bridge:
    def __init__(self, manager: Any) -> None:
        import zmq
        manager.context = zmq.Context()
        # With a bound, the kernel would drop messages while the caller is slow to read.
        manager.context.setsockopt(zmq.RCVHWM, 0)
        self.session, self.spec = manager.session, manager.kernel_spec
        self.session.check_pid = False
        self.shell = manager.connect_shell(identity=self.session.bsession)
        self.stdin = manager.connect_stdin(identity=self.session.bsession)
        self.iopub, self.control = manager.connect_iopub(), manager.connect_control()
        self.poller = zmq.Poller()
        for source in self.shell, self.stdin, self.iopub, self.control, INIT.fileno():
            self.poller.register(source, zmq.POLLIN)

    def ask(self, socket: Any, kind: str, **content: object) -> str:
        return str(self.session.send(socket, kind, content)["header"]["msg_id"])

    def hear(self, timeout: Optional[int] = None) -> Iterator[Message]:
        """Waits once. The init's message is left unread, and told as the type "init"."""
        for source, _ in self.poller.poll(timeout):
            if source == INIT.fileno():
                yield "init", None, {}
                continue
            # Session.recv() would spend most of a cell's time on signatures and dates.
            _, parts = self.session.feed_identities(source.recv_multipart())
            header, parent, _, content = (json.loads(part.decode("utf-8", "replace")) or {}
                                          for part in parts[1:5])
            yield header["msg_type"], parent.get("msg_id"), content

    def wait_until_ready(self) -> None:
        """Until its broadcasts arrive too: a subscription takes a while to take effect."""
        deadline = time.monotonic() + READY_WITHIN_SECONDS
        missing = {"kernel_info_reply", "status"}
        self.ask(self.shell, "kernel_info_request")
        while missing:
            if time.monotonic() > deadline:
                raise TimeoutError(f"the kernel has not answered in {READY_WITHIN_SECONDS} s")
            heard = {kind for kind, _, _ in self.hear(ASK_EVERY_MS)}
            missing -= heard
            if not heard and "kernel_info_reply" not in missing:
                self.ask(self.shell, "kernel_info_request")

    def rest(self) -> None:
        """What the kernel says between cells is nobody's output."""
        while "init" not in [kind for kind, _, _ in self.hear()]:
            pass

    def follow(self, request: str) -> Iterator[Message]:
        """The kernel's messages, until it has answered the request and sent all of its output."""
        missing, interrupts, requests = {"execute_reply", "idle"}, False, {request}
        while missing:
            heard = list(self.hear(ASK_EVERY_MS if interrupts or missing == {"idle"} else None))
            for kind, parent, content in heard:
                if kind == "init":
                    receive()
                    interrupts = True
                elif kind == "input_request":  # R's kernel asks though it was told not to
                    self.ask(self.stdin, "input_reply", value="")
                if parent in requests:
                    missing.discard(content.get("execution_state", kind))
                yield kind, parent, content
            if heard:
                continue
            # It wakes an ipykernel that awaits, which then sees its signal. And it brings another
            # "idle", in case that was lost while a connection was made anew, as in some copies.
            requests.add(self.ask(self.shell, "kernel_info_request"))
            if interrupts and self.spec.interrupt_mode == "message":
                self.ask(self.control, "interrupt_request")

    def obey(self, payload: Dict[str, Any], outputs: Outputs) -> None:
        if payload.get("source") == "page":  # such as the answer to `len?`
            outputs.add({"text/plain": COLOURS.sub("", payload["data"]["text/plain"])})
        if payload.get("source") == "ask_exit" and not payload.get("keepkernel"):
            # With no reply, its end falls in this cell, and not in the next.
            self.ask(self.control, "shutdown_request", restart=False)
            time.sleep(EXIT_WITHIN_SECONDS)
            raise SystemExit

    def run(self, code: str, outputs: Outputs, silent: bool = False) -> Answer:
        request = self.ask(self.shell, "execute_request", code=code, silent=silent,
                           store_history=not silent, user_expressions={}, allow_stdin=False,
                           stop_on_error=False)
        results: List[Bundle] = []
        payloads: List[Dict[str, Any]] = []
        error = None
        for kind, parent, content in self.follow(request):
            name = (content.get("transient") or {}).get("display_id")
            if kind == "stream":
                write(sys.stderr if content["name"] == "stderr" else sys.stdout, content["text"])
            elif kind == "display_data":
                outputs.add(content["data"], name)
            elif kind == "update_display_data":
                outputs.update(content["data"], name)
            elif kind == "clear_output":
                outputs.clear(content.get("wait", False))
            elif kind == "execute_result" and parent == request:
                results.append(content["data"])
            elif kind == "error" and parent == request:
                error = describe(content)
            elif kind == "execute_reply" and parent == request:
                error = error or (None if content["status"] == "ok" else describe(content))
                payloads = content.get("payload") or []
        for payload in payloads:
            self.obey(payload, outputs)
        for bundle in results if outputs.is_rich else results[:-1]:
            outputs.add(bundle)
        text = results[-1].get("text/plain") if results else None
        return Answer(None if text is None else str(text), error)

    def set_variables(self, changes: Changes) -> None:
        if not (forms := VARIABLES.get(self.spec.language.lower())):
            if any(changes.values()):
                write(sys.stderr, f"runcage: a {self.spec.language} kernel gets no variables\n")
        elif changes:
            quote, setting, removing = forms
            lines = [removing.format(quote(name)) if value is None
                     else setting.format(quote(name), quote(value))
                     for name, value in changes.items()]
            self.run("\n".join(lines), Outputs(), silent=True)

    def tidy(self) -> None:
        pass

    def reseed(self) -> None:
        if code := RESEED.get(self.spec.language.lower()):
            self.run(code, Outputs(), silent=True)


def be_bridge(manager: Any, first_cell: str) -> NoReturn:
    try:
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[attr-defined]
        os.chdir("/")
        bridge = Bridge(manager)
        bridge.wait_until_ready()
        manager.cleanup_connection_file()
        if first_cell:
            bridge.run(first_cell, Outputs(), silent=True)
        serve(bridge)
    except BaseException:
        traceback.print_exc(0)
    finally:
        os.killpg(0, signal.SIGKILL)  # a kernel is of no use without it
        os._exit(1)


def become_kernel(manager: Any, command: List[str], variables: Dict[str, str]) -> NoReturn:
    for number in signal.SIGPIPE, signal.SIGXFSZ:
        signal.signal(number, signal.SIG_DFL)
    if manager.kernel_spec.interrupt_mode == "message":
        signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    try:
        os.execvpe(command[0], command, variables)
    except OSError as error:
        explain(f"run {command[0]}, which its kernel.json names: {error.strerror}")


def main(name: str) -> None:
    wanted = PACKAGES.get(name, "that kernel, so that `jupyter kernelspec list` shows it")
    try:
        from jupyter_client.kernelspec import NoSuchKernel
        from jupyter_client.manager import KernelManager
    except ImportError:
        explain(f"the sandbox's python3 lacks jupyter_client; install that (pip install "
                f"jupyter_client, or apt install python3-jupyter-client) and {wanted}")
    manager = KernelManager(kernel_name=name, ip="127.0.0.1")
    try:
        words = " ".join(manager.kernel_spec.argv)
    except NoSuchKernel:
        others = ", ".join(sorted(manager.kernel_spec_manager.find_kernel_specs())) or "none"
        explain(f"the sandbox has no such kernel (it has: {others}); install {wanted}")
    if any(program in words for program in TAKES_IPC):
        manager.transport, manager.ip = "ipc", f"@runcage-kernel-{os.getpid()}"
    first_cell = ""
    if "ipykernel" in words:
        # `python -m` would take a file such as email.py in the working folder for its own module.
        first_cell = f"__import__('os').chdir({os.getcwd()!r})"
        os.chdir("/")
        # Or its first figure comes with some megabytes of script, for a browser.
        os.environ.setdefault("PLOTLY_RENDERER", "plotly_mimetype")
    command, options = manager.pre_start_kernel()
    # Twice, so that the bridge is not a child that a cell could wait for.
    if not (child := os.fork()):
        if os.fork():
            os._exit(0)
        be_bridge(manager, first_cell)
    os.waitpid(child, 0)
    become_kernel(manager, command, options["env"])

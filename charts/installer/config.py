"""The chart's handlers are one marked block of containerd's configuration. No other byte changes.

They cannot be a file of their own: in containerd 1 an import replaces all of a plugin's settings.
"""

import re
import tomllib
from typing import Any

from node import Failure

BEGIN = "# Begin of runcage's Helm chart, which rewrites these lines."
END = "# End of runcage's Helm chart."
BLOCK = re.compile(rf"(?:\r?\n|\A){re.escape(BEGIN)}\r?\n.*?^{re.escape(END)}(?:\r?\n|\Z)",
                   re.DOTALL | re.MULTILINE)
HANDLER = """\
[{table}.{name}]
  runtime_type = "io.containerd.runc.v2"
  runtime_path = "{shim}"
  pod_annotations = ["org.runcage.*"]
[{table}.{name}.options]
  BinaryName = "{directory}/current/bin/{name}"
"""
# In containerd 1, naming any handler drops the built-in one.
BUILT_IN = """\
[{table}.runc]
  runtime_type = "io.containerd.runc.v2"
"""


def handler_of(profile: str) -> str:
    return "runcage" if profile == "default" else f"runcage-{profile}"


def shim_in(directory: str) -> str:
    return f"{directory}/current/bin/containerd-shim-runcage-v2"


def parse(text: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text.removeprefix("\ufeff"))
    except tomllib.TOMLDecodeError as error:
        raise Failure(f"it is not TOML, or would not be with more handlers: {error}") from None


def handlers_in(text: str) -> set[str]:
    """The chart's own."""
    return set(re.findall(r"runtimes\.(runcage[\w-]*)\]", "".join(BLOCK.findall(text))))


def with_handlers(text: str, handlers: set[str], directory: str) -> str:
    """With none, it is the text as it was before the chart."""
    found = BLOCK.search(text)
    before, after = (text[:found.start()], text[found.end():]) if found else (text, "")
    # The block has brought its own empty line, or the end of a last line that had none.
    own = before + ("\n" if after and before and not before.endswith("\n") else "") + after
    if not handlers:
        return own
    settings = parse(own)
    version = settings.get("version", 1) if settings else 2
    if not isinstance(version, int) or version < 2:
        raise Failure("it is of version 1; `containerd config migrate` or `containerd config dump` "
                      "prints it in a later one")
    plugin = "io.containerd.grpc.v1.cri" if version == 2 else "io.containerd.cri.v1.runtime"
    table = f'plugins."{plugin}".containerd.runtimes'
    theirs = settings.get("plugins", {}).get(plugin, {}).get("containerd", {}).get("runtimes", {})
    if taken := sorted(handlers & theirs.keys()):
        raise Failure(f"it has the handler {taken[0]} already; remove it, as the chart adds it")
    block = "" if settings else "version = 2\n"
    block += "" if theirs else BUILT_IN.format(table=table)
    for name in sorted(handlers):
        block += HANDLER.format(table=table, name=name, directory=directory,
                                shim=shim_in(directory))
    result = f"{before}\n{BEGIN}\n{block}{END}\n{after}"
    parse(result)
    return result

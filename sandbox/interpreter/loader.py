"""The head of runcage-driver. The build adds SOURCES, and runcage a call of start()."""

import builtins
import os
import sys

PACKAGE = "_runcage"
# Each after those that it imports.
FOR_BUILT_IN = "outputs variables protocol copies errors figures display imports tasks cells"
FOR_KERNEL = "outputs variables protocol kernel"
SOURCES: "dict[str, str]" = {}


def start(kernel: str, folder: str) -> None:
    """`kernel` names one of Jupyter's, or is empty for the built-in one. `folder` is in hex."""
    if folder:
        os.chdir(os.fsdecode(bytes.fromhex(folder)))
    # The working folder is on the path for the cells, and must not stand in for our imports.
    cells_path = [entry for entry in sys.path[:1] if not entry]
    del sys.path[:len(cells_path)]
    # A copy, so that a cell that replaces open() or len() does not break the driver.
    own_builtins = dict(vars(builtins))
    sys.modules[PACKAGE] = type(sys)(PACKAGE)
    vars(sys.modules[PACKAGE]).update(__path__=[], loader=sys.modules["__main__"])
    for name in (FOR_KERNEL if kernel else FOR_BUILT_IN).split():
        module = sys.modules[f"{PACKAGE}.{name}"] = type(sys)(f"{PACKAGE}.{name}")
        vars(module).update(__package__=PACKAGE, __builtins__=own_builtins)
        exec(compile(SOURCES[name], f"<runcage {name}>", "exec"), vars(module))
    module.main(kernel or cells_path)

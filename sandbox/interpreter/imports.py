"""Sees each import: to find what pip has installed meanwhile, and to adapt a few libraries."""

import contextlib
import importlib
import os
import site
import sys
from typing import Any, Callable, Dict, Optional, Set

Hook = Callable[[Any], None]


class SiteFolders:
    """Python looks only as it starts whether these exist, and what .pth files they have."""

    def __init__(self) -> None:
        folders = site.getsitepackages()
        if site.ENABLE_USER_SITE:
            folders.insert(0, site.getusersitepackages())
        self.changed_at = {folder: self.stamp(folder) for folder in folders}
        self.known = {path for folder in folders for path in self.path_files(folder)}

    @staticmethod
    def stamp(folder: str) -> Optional[int]:
        try:
            return os.stat(folder).st_mtime_ns
        except OSError:
            return None

    @staticmethod
    def path_files(folder: str) -> Set[str]:
        with contextlib.suppress(OSError):
            return {f"{folder}/{name}" for name in os.listdir(folder) if name.endswith(".pth")}
        return set()

    def put_on_path(self, folder: str) -> None:
        """Where a new Python would have it: a user's packages come before the system's."""
        folders = list(self.changed_at)
        later = [each for each in folders[folders.index(folder):] if each in sys.path]
        if folder not in later:
            sys.path.insert(sys.path.index(later[0]) if later else len(sys.path), folder)

    def refresh(self) -> None:
        for folder in self.changed_at:
            stamp = self.stamp(folder)
            if stamp == self.changed_at[folder]:
                continue
            self.changed_at[folder] = stamp
            self.put_on_path(folder)
            importlib.invalidate_caches()
            for path in sorted(self.path_files(folder) - self.known):
                self.known.add(path)
                site.addpackage(folder, os.path.basename(path), None)


class Watcher:
    """First on sys.meta_path. It finds nothing that the others would not."""

    def __init__(self, hooks: Dict[str, Hook]) -> None:
        self.hooks, self.folders = hooks, SiteFolders()

    def find_spec(self, name: str, path: Any, target: Any = None) -> Any:
        if path is None:
            self.folders.refresh()
        if name not in self.hooks:
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1:]:
            spec = hasattr(finder, "find_spec") and finder.find_spec(name, path, target)
            if spec and spec.loader:
                self.follow(spec.loader, name)
                return spec
        return None

    def follow(self, loader: Any, name: str) -> None:
        execute = loader.exec_module

        def exec_module(module: Any) -> None:
            execute(module)
            if module.__name__ == name:
                self.hooks[name](module)
        loader.exec_module = exec_module


def watch_imports(hooks: Dict[str, Hook]) -> None:
    """Each hook gets the module of its name, once that has been imported."""
    sys.meta_path.insert(0, Watcher(hooks))
    for name in hooks.keys() & sys.modules.keys():
        hooks[name](sys.modules[name])

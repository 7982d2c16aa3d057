"""The chart's profiles lie in its own folder, with links from /etc/runcage/profiles.

So a file there that is no such link is the operator's, and is never touched.
"""

import json
import os
import shutil
from typing import Any

import node

FOLDER = "/etc/runcage/profiles"
# Of the built-in names, those that a file may replace.
BUILT_IN = "default", "service"
Profiles = dict[str, dict[str, Any]]


def in_use() -> set[str]:
    """The profiles of the node's containers. A pod's pause container lasts as long as the pod."""
    stored = map(node.read_json, node.path(node.STATE).glob("*/profile.json"))
    names = {profile["name"] for profile in stored if "name" in profile}
    return names | {"default"} if "untrusted" in names else names


def is_ours(directory: str, name: str) -> bool:
    link = node.path(FOLDER) / f"{name}.json"
    return link.is_symlink() and os.readlink(link) == f"{directory}/profiles/{name}.json"


def check(directory: str, runcage: str, profiles: Profiles) -> None:
    """On copies, so that a mistake leaves the node's profiles as they were."""
    drafts = f"{directory}/profiles.draft"
    written = {name: keys for name, keys in profiles.items() if keys}
    try:
        for name, keys in written.items():
            if os.path.lexists(node.path(FOLDER) / f"{name}.json") and not is_ours(directory, name):
                raise node.Failure(f"the node has a {FOLDER}/{name}.json of its own: remove that, "
                                   f"or leave the value profiles.{name} empty to use it")
            if str(keys.get("extends")) in written.keys() - {name}:
                keys = {**keys, "extends": keys["extends"] + ".json"}
            node.write(node.path(f"{drafts}/{name}.json"), json.dumps(keys, indent=2).encode())
        for name in profiles:
            if name not in written and name not in BUILT_IN and is_ours(directory, name):
                raise node.Failure(f"the value profiles.{name} is empty; set it to null to drop it")
            if name in written or name != "default":
                node.run(runcage, "profile", "check",
                         f"{drafts}/{name}.json" if name in written else name)
    finally:
        shutil.rmtree(node.path(drafts), ignore_errors=True)


def install(directory: str, profiles: Profiles) -> None:
    for name, keys in profiles.items():
        if keys:
            file = f"{directory}/profiles/{name}.json"
            node.write(node.path(file), json.dumps(keys, indent=2).encode() + b"\n")
            if not is_ours(directory, name):
                node.path(FOLDER).mkdir(parents=True, exist_ok=True)
                (node.path(FOLDER) / f"{name}.json").symlink_to(file)


def remove_all_but(directory: str, names: set[str]) -> None:
    """Those that they extend stay too."""
    folder = node.path(f"{directory}/profiles")
    parents = {file.stem: node.read_json(file).get("extends") for file in folder.glob("*.json")}
    while more := {parent for name in names if (parent := parents.get(name))} - names:
        names = names | more
    for name in parents.keys() - names:
        if is_ours(directory, name):
            (node.path(FOLDER) / f"{name}.json").unlink()
        (folder / f"{name}.json").unlink()
    node.remove_if_empty(folder, node.path(FOLDER), node.path(FOLDER).parent)

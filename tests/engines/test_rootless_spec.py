"""An ordinary user runs the bundle that `runc spec --rootless` writes."""

import json
import os

import pytest

from harness import tool


@pytest.mark.parametrize("profile", ["untrusted", "oci"])
def test_runcs_rootless_config_runs(runtime, bundle, user, profile):
    user.own(bundle.path)
    user.execute(tool("runc"), "spec", "--rootless", "--bundle", bundle.path)
    bundle.config = json.loads((bundle.path / "config.json").read_text())
    bundle.process["terminal"] = False

    script = "id -u; cat /proc/self/uid_map; readlink /proc/self/ns/net"
    *ids, network = runtime.as_user(user).under(profile).sh(bundle, script).split()
    assert ids == ["0", "0", str(user.uid), "1"]
    assert (network == os.readlink("/proc/self/ns/net")) == (profile == "oci")
    runtime.assert_clean()

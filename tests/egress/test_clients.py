"""Real clients, with no proxy settings, reach an allowed name and no other."""

import pytest

from harness import program
from harness.clients import CLIENTS, TRUST


@pytest.mark.parametrize("scheme, port", [("http", 80), ("https", 443)])
@pytest.mark.parametrize("client", CLIENTS)
def test_a_client_reaches_only_the_allowed_name(runtime, site, log, client, scheme, port):
    program("python3" if client in ("urllib", "requests") else client)

    def fetch(name):
        return runtime(
            "sandbox", "--allow-host", "allowed.test", "--allow-private", site.range,
            "--audit", log, "--timeout", 0, "--mount", f"{site.public}:/site",
            *(f"--env={variable}=/site/certificate.pem" for variable in TRUST),
            f"--env=URL={scheme}://{name}:{port}", "--", "sh", "-c", CLIENTS[client], check=False)

    allowed = fetch("allowed.test")
    assert allowed.returncode == 0 and "hello" in allowed.stdout, allowed
    refused = fetch("other.test")
    assert refused.returncode in range(1, 124) or refused.returncode == 128, refused
    assert {("allowed.test", port, True), ("other.test", None, False)} <= log.connections()
    assert {line["host"] for line in log.lines("connect", allowed=True)} == {"allowed.test"}
    assert set(site.seen("dns")) == {"allowed.test"}
    runtime.assert_clean()

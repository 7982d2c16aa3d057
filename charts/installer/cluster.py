"""What the installer asks of the API server."""

import http.client
import json
import os
import ssl
from pathlib import Path
from typing import Any

from node import Failure

ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
LABEL = "handler.runcage.org/"


def request(method: str, path: str, body: object = None) -> dict[str, Any]:
    """Empty if there is no such object."""
    connection = http.client.HTTPSConnection(
        os.environ["KUBERNETES_SERVICE_HOST"], int(os.environ["KUBERNETES_SERVICE_PORT"]),
        timeout=20, context=ssl.create_default_context(cafile=ACCOUNT / "ca.crt"))
    kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
    try:
        connection.request(method, path, json.dumps(body) if body else None, {
            "Authorization": f"Bearer {(ACCOUNT / 'token').read_text()}", "Content-Type": kind})
        response = connection.getresponse()
        text = response.read().decode(errors="replace")
    except (OSError, http.client.HTTPException) as error:
        raise Failure(f"{method} {path} on the API server: {error}") from None
    finally:
        connection.close()
    if response.status >= 300 and response.status != 404:
        raise Failure(f"{method} {path} on the API server: {text}")
    return {} if response.status == 404 else dict(json.loads(text))


def daemon_set(method: str = "GET", body: object = None) -> dict[str, Any]:
    namespace = (ACCOUNT / "namespace").read_text()
    path = f"/apis/apps/v1/namespaces/{namespace}/daemonsets/runcage-installer"
    return request(method, path, body)


def own_node(method: str = "GET", body: object = None) -> dict[str, Any]:
    return request(method, f"/api/v1/nodes/{os.environ['NODE']}", body)


def labels() -> dict[str, str]:
    return dict(own_node().get("metadata", {}).get("labels", {}))


def label_handlers(handlers: set[str]) -> None:
    """Gives the node the labels of exactly these."""
    present = {key: value for key, value in labels().items() if key.startswith(LABEL)}
    wanted = {LABEL + name: "ready" for name in handlers}
    if present != wanted:
        own_node("PATCH", {"metadata": {"labels": {**dict.fromkeys(present), **wanted}}})


def labelled_handlers() -> set[str]:
    return {key.removeprefix(LABEL) for key in labels() if key.startswith(LABEL)}


def node_is_chosen() -> bool:
    """A pod also ends for an upgrade, an eviction or a shutdown, and then runcage has to stay."""
    found = daemon_set()
    if not found or "deletionTimestamp" in found["metadata"]:
        return False
    selector: dict[str, str] = found["spec"]["template"]["spec"].get("nodeSelector", {})
    return selector.items() <= labels().items()

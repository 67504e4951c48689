"""An admission webhook whose answers a test decides."""

import contextlib
import ssl
from base64 import b64encode

from e2e.harness.receiver import Receiver

_HOOKS = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations"


def server_tls(cluster):
    """A context with a certificate for loopback that the cluster's CA has signed."""
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(cluster.folder / "server.pem", cluster.folder / "server.key")
    return tls


@contextlib.contextmanager
def webhook(space, group, resource, operation, failure_policy="Fail"):
    """Yields the Receiver that the API server calls for such requests in one namespace, dry runs aside."""
    cluster = space.cluster
    with Receiver(tls=server_tls(cluster)) as receiver:
        hook = {
            "name": "test.example.com",
            "clientConfig": {
                "url": receiver.url,
                "caBundle": b64encode((cluster.folder / "ca.pem").read_bytes()).decode(),
            },
            "rules": [
                {
                    "apiGroups": [group],
                    "apiVersions": ["v1"],
                    "resources": [resource],
                    "operations": [operation],
                }
            ],
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": space.name}},
            "matchConditions": [{"name": "real", "expression": "!request.dryRun"}],
            "failurePolicy": failure_policy,
            "timeoutSeconds": 30,
            "sideEffects": "None",
            "admissionReviewVersions": ["v1"],
        }
        cluster.api.post(
            _HOOKS, json={"metadata": {"name": space.name}, "webhooks": [hook]}
        ).raise_for_status()
        try:
            yield receiver
        finally:
            cluster.api.delete(f"{_HOOKS}/{space.name}")

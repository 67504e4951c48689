"""etcd, kube-apiserver and kube-controller-manager on loopback. There is no kubelet."""

import json
import os
import secrets
import ssl
import subprocess
from pathlib import Path

import httpx
import trustme

from e2e.harness.process import Process, free_port
from e2e.harness.tools import NEWEST, OLDEST, ROOT, tool

VERSION = os.environ.get("TEST_KUBERNETES", NEWEST).replace("oldest", OLDEST)
CONTROLLERS = "job,cronjob,garbagecollector,namespace,serviceaccount,clusterrole-aggregation,resourcequota"
SERVICE_NETWORK = "127.77.0.0/16"  # on loopback, so that a test can listen on a Service's address
MERGE = {"Content-Type": "application/merge-patch+json"}


class Cluster:
    """`flags` are further flags for the API server."""

    host = "127.0.0.1"
    other_names = ()  # in the API server's certificate
    service_network = SERVICE_NETWORK

    def __init__(self, folder, crds=True, controllers=True, flags=()):
        self.folder, self.flags = Path(folder), list(flags)
        if VERSION == NEWEST:  # the etcd that conda-forge has is too old for these two
            self.flags.append("--feature-gates=WatchList=false,SizeBasedListCostEstimate=false")
        self.folder.mkdir(parents=True, exist_ok=True)
        self.port = free_port()
        self.token = secrets.token_hex(16)
        self.processes = []
        self._wanted = crds, controllers

    def __enter__(self):
        try:
            self._start(*self._wanted)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        for process in reversed(self.processes):
            process.stop()

    def _run(self, name, *flags):
        program = tool(name, VERSION if name.startswith("kube-") else None)
        self.processes.append(Process([program, *flags], self.folder / f"{name}.log").start())
        return self.processes[-1]

    def _start(self, crds, controllers):
        folder, authority = self.folder, trustme.CA()
        issued = authority.issue_cert(self.host, *self.other_names)
        authority.cert_pem.write_to_path(folder / "ca.pem")
        issued.cert_chain_pems[0].write_to_path(folder / "server.pem")
        issued.private_key_pem.write_to_path(folder / "server.key")
        (folder / "tokens.csv").write_text(f"{self.token},admin,admin,system:masters\n")
        client, peer = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
        self._run(
            "etcd",
            f"--data-dir={folder}/etcd",
            f"--listen-client-urls={client}",
            f"--advertise-client-urls={client}",
            f"--listen-peer-urls={peer}",
            f"--initial-advertise-peer-urls={peer}",
            f"--initial-cluster=default={peer}",
            "--quota-backend-bytes=8000000000",
        )
        self.api_server = self._run(
            "kube-apiserver",
            f"--etcd-servers={client}",
            f"--secure-port={self.port}",
            f"--bind-address={self.host}",
            f"--advertise-address={self.host}",
            "--endpoint-reconciler-type=none",
            f"--tls-cert-file={folder}/server.pem",
            f"--tls-private-key-file={folder}/server.key",
            f"--token-auth-file={folder}/tokens.csv",
            "--authorization-mode=RBAC",
            "--service-account-issuer=https://kubernetes.default.svc",
            f"--service-account-key-file={folder}/server.key",
            f"--service-account-signing-key-file={folder}/server.key",
            f"--service-cluster-ip-range={self.service_network}",
            *self.flags,
        )
        self.kubeconfig = self.write_kubeconfig("admin", self.token)
        self.tls = ssl.create_default_context(cafile=folder / "ca.pem")
        self.url = f"https://{self.host}:{self.port}"
        self.api = httpx.Client(
            base_url=self.url,
            headers={"Authorization": f"Bearer {self.token}"},
            verify=self.tls,
            timeout=60,
            trust_env=False,
        )
        self.wait_until_ready()
        if crds:
            self.kubectl("apply", "--server-side", "-f", ROOT / "crds")
            self.kubectl("wait", "--for=condition=Established", "crd", "--all")
        if controllers:
            self.start_controllers()

    def start_controllers(self, controllers=CONTROLLERS):
        """The controllers that need no nodes, with their rate limits lifted."""
        return self._run(
            "kube-controller-manager",
            f"--kubeconfig={self.kubeconfig}",
            f"--controllers={controllers}",
            "--leader-elect=false",
            "--secure-port=0",
            "--kube-api-qps=5000",
            "--kube-api-burst=5000",
            "--concurrent-cron-job-syncs=32",
        )

    def wait_until_ready(self):
        self.api_server.until(lambda: self.api.get("/readyz").is_success, ignore=httpx.TransportError)

    def write_kubeconfig(self, name, token, namespace="default", port=None):
        cluster = {
            "server": f"https://{self.host}:{port or self.port}",
            "certificate-authority": str(self.folder / "ca.pem"),
        }
        content = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "local",
            "clusters": [{"name": "local", "cluster": cluster}],
            "users": [{"name": name, "user": {"token": token}}],
            "contexts": [
                {"name": "local", "context": {"cluster": "local", "user": name, "namespace": namespace}}
            ],
        }
        file = self.folder / f"{name}.kubeconfig"
        file.write_text(json.dumps(content))
        return file

    def service_account_token(self, namespace, name):
        body = {"spec": {"expirationSeconds": 86400}}
        answer = self.api.post(f"/api/v1/namespaces/{namespace}/serviceaccounts/{name}/token", json=body)
        return answer.raise_for_status().json()["status"]["token"]

    def kubectl(self, *arguments, input=None, check=True):
        """Runs kubectl as admin. `input` is text, or an object to send as JSON."""
        done = subprocess.run(
            [
                tool("kubectl"),
                f"--kubeconfig={self.kubeconfig}",
                f"--cache-dir={self.folder}/cache",
                *arguments,
            ],
            input=input if input is None or isinstance(input, str) else json.dumps(input),
            capture_output=True,
            text=True,
        )
        assert not check or done.returncode == 0, done.stderr
        return done

    def add_kind(self, group, kind, plural):
        """Installs a CRD that takes any fields and has a status subresource."""
        schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
        version = {
            "name": "v1",
            "served": True,
            "storage": True,
            "schema": schema,
            "subresources": {"status": {}},
        }
        spec = {
            "group": group,
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural},
            "versions": [version],
        }
        crd = {"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "spec": spec}
        self.kubectl("apply", "-f", "-", input=crd | {"metadata": {"name": f"{plural}.{group}"}})
        self.kubectl("wait", "--for=condition=Established", f"crd/{plural}.{group}")

    def create_namespace(self, name):
        answer = self.api.post("/api/v1/namespaces", json={"metadata": {"name": name}})
        assert answer.is_success or answer.status_code == 409, answer.text

"""The bundled MongoDB's containers, run as the chart writes them, and an external one behind TLS."""

import contextlib
import json
import os
import subprocess
import sys
from pathlib import Path

import pymongo
import pytest
import trustme
from pymongo.errors import OperationFailure, PyMongoError

from e2e.harness.chart import external_mongodb, render
from e2e.harness.operator import Operator
from e2e.harness.pod import Pod
from e2e.harness.process import Process, eventually, free_port
from e2e.harness.space import Space
from e2e.harness.tools import tool


def release(cluster, name, values=None):
    """Applies a release that serves its own namespace."""
    cluster.create_namespace(name)
    settings = {"namespaces": [name], "labelSelector": f"install={name}", "allowNetworks": ["127.0.0.1"]}
    own = {"crds": {"install": False}, "settings": settings}
    manifests = render(own | (values or {}), namespace=name)
    cluster.kubectl("apply", "-f", "-", input={"apiVersion": "v1", "kind": "List", "items": manifests})
    return manifests


@contextlib.contextmanager
def running(process):
    try:
        yield process.start()
    finally:
        process.stop()


def fires(cluster, env, receiver, name):
    """Runs the operator until it has fired a job, and returns the job's status."""
    namespace = env["RECUR_NAMESPACES"]
    space = Space(cluster, namespace, None, {"install": namespace})
    with running(Operator(cluster.folder, env)) as operator:
        operator.ready()
        space.create(name, schedule="@every 1s", maxRuns=1, http={"url": receiver.url})
        return space.status(name, phase="Completed")


class Bundled:
    """MongoDB's pod, on a free loopback port in place of its Service."""

    def __init__(self, cluster, name, version=7):
        self.cluster, self.name, self.port = cluster, name, free_port()
        self.manifests = release(cluster, name)
        self.pod = Pod(cluster, self.manifests.one("StatefulSet"))
        programs = Path(tool("mongod", version)).parent, Path(sys.executable).parent, os.defpath
        self.env = {
            "PATH": os.pathsep.join(map(str, programs)),
            "KUBERNETES_SERVICE_HOST": "127.0.0.1",
            "KUBERNETES_SERVICE_PORT": str(cluster.port),
        }

    def init(self):
        return subprocess.run(self.pod.command("password"), env=self.env, capture_output=True, text=True)

    def password(self):
        return self.pod.env("mongod")["MONGODB_PASSWORD"]

    def operator_env(self):
        env = Pod(self.cluster, self.manifests.one("Deployment")).operator_env()
        service = f"@recur-mongodb.{self.name}.svc:27017/"
        assert service in env["RECUR_MONGODB_URI"]
        return env | {
            "RECUR_MONGODB_URI": env["RECUR_MONGODB_URI"].replace(service, f"@127.0.0.1:{self.port}/")
        }

    @contextlib.contextmanager
    def up(self):
        eventually(lambda: self.init().returncode == 0)  # the kubelet retries too
        local = {"--bind_ip_all": "--bind_ip=127.0.0.1", "--port=27017": f"--port={self.port}"}
        command = self.pod.command("mongod")
        assert local.keys() <= set(command)
        command = [local.get(part, part) for part in command]
        with (
            running(Process(command, self.pod.folder / "log", self.env | self.pod.env("mongod"))) as mongod,
            pymongo.MongoClient("127.0.0.1", self.port, serverSelectionTimeoutMS=500) as anonymous,
        ):
            mongod.until(lambda: anonymous.admin.command("ping"), ignore=PyMongoError)
            yield anonymous


@pytest.mark.parametrize("version", [7, 8])
def test_the_bundled_mongodb_admits_the_operator_and_nobody_else(cluster, receiver, version):
    bundled = Bundled(cluster, f"bundled-{version}", version)
    with bundled.up() as anonymous:
        with pytest.raises(OperationFailure, match="requires authentication"):
            anonymous.recur.jobs.find_one()
        with pytest.raises(OperationFailure, match="requires authentication"):
            anonymous.admin.command("createUser", "first", pwd="first", roles=["root"])
        assert fires(cluster, bundled.operator_env(), receiver, "job")["runCount"] == 1
    assert bundled.password() not in (bundled.pod.folder / "log").read_text()


def test_the_password_is_made_once_and_a_new_one_opens_the_old_volume(cluster):
    bundled = Bundled(cluster, "password")
    with bundled.up(), pymongo.MongoClient(old := bundled.operator_env()["RECUR_MONGODB_URI"]) as client:
        client.recur.kept.with_options(write_concern=pymongo.WriteConcern("majority")).insert_one({"_id": 1})
    first = bundled.password()
    assert "exists" in bundled.init().stdout
    assert bundled.password() == first

    cluster.kubectl("-n", "password", "delete", "secret", "recur-mongodb")
    with bundled.up(), pymongo.MongoClient(bundled.operator_env()["RECUR_MONGODB_URI"]) as client:
        assert client.recur.kept.find_one() == {"_id": 1}
        with (
            pymongo.MongoClient(old) as stale,
            pytest.raises(OperationFailure, match="Authentication failed"),
        ):
            stale.recur.kept.find_one()

    cluster.kubectl("-n", "password", "delete", "rolebinding", "recur-mongodb")
    assert "cannot create the Secret recur-mongodb: 403" in eventually(lambda: bundled.init().stderr)


def test_an_external_mongodb_is_reached_over_mutual_tls_as_a_read_write_user(cluster, receiver, tmp_path):
    authority, port = trustme.CA(), free_port()
    pems = {
        "ca.crt": authority.cert_pem,
        "server.pem": authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem,
        "client.pem": authority.issue_cert(
            "recur", organization_name="client"
        ).private_key_and_cert_chain_pem,
    }
    for name, pem in pems.items():
        pem.write_to_path(tmp_path / name)

    def uri(folder, user=""):
        files = f"tlsCAFile={folder}/ca.crt&tlsCertificateKeyFile={folder}/client.pem"
        return f"mongodb://{user}127.0.0.1:{port}/recur?tls=true&{files}"

    cluster.create_namespace("external")
    files = f"--from-file={tmp_path}/ca.crt,{tmp_path}/client.pem"
    cluster.kubectl("-n", "external", "create", "secret", "generic", "tls", files)
    values = external_mongodb(cluster, "external", uri("/etc/recur/mongodb", "recur:secret@"))
    values["externalMongodb"]["tlsSecret"] = "tls"
    manifests = release(cluster, "external", values)
    assert "recur-mongodb" not in json.dumps(manifests)

    command = [tool("mongod"), f"--dbpath={tmp_path}", f"--port={port}", "--bind_ip=127.0.0.1"]
    command += ["--nounixsocket", "--auth", "--tlsMode=requireTLS", f"--tlsCAFile={tmp_path}/ca.crt"]
    command += [f"--tlsCertificateKeyFile={tmp_path}/server.pem"]
    with running(Process(command, tmp_path / "log")), pymongo.MongoClient(uri(tmp_path)) as first:
        first.admin.command("createUser", "root", pwd="root", roles=["root"])
        with pymongo.MongoClient(uri(tmp_path, "root:root@"), authSource="admin") as root:
            root.recur.command("createUser", "recur", pwd="secret", roles=["readWrite"])
        env = Pod(cluster, manifests.one("Deployment")).operator_env()
        assert fires(cluster, env, receiver, "job")["runCount"] == 1

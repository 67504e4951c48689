"""A MongoDB that demands TLS, a client certificate and a password."""

import pymongo
import trustme

from e2e.harness.process import Process, free_port
from e2e.harness.space import soon
from e2e.harness.tools import tool


def test_mutual_tls_as_a_read_write_user(own, receiver, tmp_path):
    authority, port = trustme.CA(), free_port()
    authority.cert_pem.write_to_path(tmp_path / "ca.crt")
    for file, name, organization in (
        ("server.pem", "127.0.0.1", "server"),
        ("client.pem", "recur", "client"),
    ):
        issued = authority.issue_cert(name, organization_name=organization)
        issued.private_key_and_cert_chain_pem.write_to_path(tmp_path / file)

    def uri(user=""):
        files = f"tlsCAFile={tmp_path}/ca.crt&tlsCertificateKeyFile={tmp_path}/client.pem"
        return f"mongodb://{user}127.0.0.1:{port}/recur?tls=true&{files}"

    command = [tool("mongod"), f"--dbpath={tmp_path}", f"--port={port}", "--bind_ip=127.0.0.1"]
    command += ["--nounixsocket", "--auth", "--tlsMode=requireTLS", f"--tlsCAFile={tmp_path}/ca.crt"]
    mongod = Process([*command, f"--tlsCertificateKeyFile={tmp_path}/server.pem"], tmp_path / "log").start()
    try:
        with pymongo.MongoClient(uri()) as first:
            first.admin.command("createUser", "root", pwd="root", roles=["root"])
        with pymongo.MongoClient(uri("root:root@"), authSource="admin") as root:
            root.recur.command("createUser", "recur", pwd="secret", roles=["readWrite"])
        own.start(mongodb_uri=uri("recur:secret@"))
        own.space.create("job", runAt=soon(), http={"url": receiver.url})
        own.space.status("job", phase="Completed", runCount=1)
    finally:
        mongod.stop()

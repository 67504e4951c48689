"""The commands in install.md and operate.md, run as they are written."""

import json

import trustme

from e2e.harness.process import eventually
from e2e.node import images
from e2e.node.site import manual

INSTALL, OPERATE = manual("install.md"), manual("operate.md")


def run(site, page, heading, number=0):
    site.sh(page[heading][number])
    site.settle()


def password(site, secret):
    return site.sh(f"kubectl -n recur get secret {secret} -o jsonpath={{.data.password}}")


def test_no_block_is_left_untried(site):
    """A new block needs a test here, or for the plain manifest, in test_chart.py."""
    assert {heading: len(blocks) for heading, blocks in (INSTALL | OPERATE).items()} == {
        "On kind": 1,
        "On another cluster": 1,
        "Without Helm": 1,
        "Your own, for production": 1,
        "The bundled one": 1,
        "Some namespaces only": 1,
        "Uninstall": 2,
        "Sizing": 1,
        "Stop all firing": 1,
        "Upgrade": 1,
        "Backup and restore": 2,
        "Scaling out": 1,
    }


def test_new_passwords_a_larger_volume_a_restore_and_a_reinstall(site):
    run(site, INSTALL, "On kind")
    site.start_ticking()
    oldest = eventually(lambda: site.history("tick"))[-1]

    secrets = ["recur-mongodb", "recur-mongodb-operator", "recur-mongodb-reader"]
    before = {password(site, secret) for secret in secrets}
    run(site, INSTALL, "The bundled one")
    assert before.isdisjoint(password(site, secret) for secret in secrets)
    site.fires("tick")

    run(site, OPERATE, "Sizing")
    claims = "kubectl -n recur get pvc,statefulset -o jsonpath={..resources.requests.storage}"
    assert site.sh(claims) == "32Gi 32Gi"

    backup, restore = OPERATE["Backup and restore"]
    site.sh(backup)
    count = site.shop.status("tick")["runCount"]
    site.sh("kubectl -n recur delete pvc data-recur-mongodb-0 --wait=false")
    site.sh("kubectl -n recur delete pod recur-mongodb-0")
    site.settle()
    site.fires("tick", 2)
    assert oldest not in site.history("tick")
    site.sh(restore)
    site.fires("tick", 2)
    assert oldest in site.history("tick")
    site.shop.status("tick", lambda status: status["runCount"] > count)

    site.shop.edit("tick", http={"url": "http://web:8080/"}, schedule="@every 5s")
    site.fires("tick", 2)
    site.shop.status("tick", lambda status: "active" not in status)  # or the drain would wait for MongoDB
    site.sh(INSTALL["Uninstall"][0])
    eventually(lambda: not site.pods(), 200)
    run(site, INSTALL, "On kind")
    site.fires("tick")
    assert oldest in site.history("tick")
    run_ids = [
        headers["Recur-Run-Id"] for headers in site.arrivals("tick") if headers["Recur-Attempt"] == "1"
    ]
    assert len(set(run_ids)) == len(run_ids)

    site.sh("\n".join(INSTALL["Uninstall"]))
    assert "recur" not in site.sh("kubectl get namespaces,crds,clusterroles,flowschemas -o name")


def test_stopping_upgrading_and_scaling_out(site):
    run(site, INSTALL, "On another cluster")
    site.start_ticking()
    assert site.sh("kubectl -n recur get lease recur -o jsonpath={.spec.holderIdentity}").startswith("recur-")
    (mongodb,) = site.pods("mongodb")

    run(site, OPERATE, "Stop all firing")
    site.shop.status("tick", phase="Suspended")
    site.sh(OPERATE["Stop all firing"][0].replace("=true", "=false"))
    site.fires("tick")

    run(site, OPERATE, "Upgrade")
    assert {pod["spec"]["containers"][0]["image"] for pod in site.pods("operator")} == {
        "my-registry/recur:NEW_TAG"
    }
    assert site.pods("mongodb")[0]["metadata"]["uid"] == mongodb["metadata"]["uid"]
    site.fires("tick")

    count = site.shop.status("tick")["runCount"]
    run(site, OPERATE, "Scaling out")
    site.fires("tick", 3)
    history = "kubectl -n recur exec deploy/recur-b -- recur history tick -n shop -o json"
    eventually(lambda: json.loads(site.sh(history)))
    site.shop.status("tick", lambda status: status["runCount"] > count)


def test_some_namespaces_only(site):
    site.sh("kubectl create namespace billing")
    run(site, INSTALL, "Some namespaces only")
    site.start_ticking()
    account = "--as system:serviceaccount:recur:recur"
    assert site.sh(f"kubectl auth can-i get secrets -n default {account}", check=False) == "no\n"


def test_a_replica_set_of_ones_own_with_tls(site):
    authority, members = trustme.CA(), ["db-0", "db-1", "db-2"]
    authority.cert_pem.write_to_path(site.folder / "ca.crt")
    issued = authority.issue_cert("localhost", *members)
    issued.private_key_and_cert_chain_pem.write_to_path(site.folder / "server.pem")
    site.sh(INSTALL["Your own, for production"][0])

    site.sh("kubectl -n recur create secret generic db --from-file=ca.crt,server.pem")
    mongod = (
        "umask 077; echo sharedkey > /tmp/key; mkdir /tmp/data; exec mongod --dbpath=/tmp/data --bind_ip_all"
        " --replSet=rs0 --keyFile=/tmp/key --tlsMode=requireTLS --tlsCAFile=/db/ca.crt"
        " --tlsCertificateKeyFile=/db/server.pem --tlsAllowConnectionsWithoutCertificates"
    )
    container = {"name": "mongod", "image": images.MONGODB_8, "command": ["sh", "-c", mongod]}
    container["volumeMounts"] = [{"name": "db", "mountPath": "/db"}]
    container["readinessProbe"] = {"tcpSocket": {"port": 27017}, "periodSeconds": 1}
    spec = {"containers": [container], "volumes": [{"name": "db", "secret": {"secretName": "db"}}]}
    for name in members:
        pod = {"metadata": {"name": name, "labels": {"member": name}}, "spec": spec}
        site.cluster.api.post("/api/v1/namespaces/recur/pods", json=pod).raise_for_status()
        site.sh(f"kubectl -n recur expose pod {name} --port=27017")
    site.sh("kubectl -n recur wait --for=condition=Ready --timeout=120s pod -l member")
    config = {
        "_id": "rs0",
        "members": [{"_id": i, "host": name, "priority": int(i == 0)} for i, name in enumerate(members)],
    }
    shell = (
        "kubectl -n recur exec db-0 -- mongosh --quiet --tls --tlsCAFile /db/ca.crt --host localhost admin"
    )
    eventually(
        lambda: site.sh(f"{shell} --eval 'rs.initiate({json.dumps(config)}).ok'"), 60, ignore=AssertionError
    )
    user = {"user": "recur", "pwd": "PASSWORD", "roles": ["readWrite"]}
    script = "while (!db.hello().isWritablePrimary) sleep(200);"
    script += 'db.createUser({user: "root", pwd: "root", roles: ["root"]});'
    script += f'db.auth("root", "root"); db.getSiblingDB("recur").createUser({json.dumps(user)})'
    site.sh(f"{shell} --eval '{script}'")

    site.settle()
    site.start_ticking()
    assert site.pods("mongodb") == []

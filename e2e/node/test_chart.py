"""The image and the chart, with real pods, probes, volumes and Services."""

import re
from collections import Counter

from e2e.harness.process import eventually
from e2e.harness.released import checkout
from e2e.harness.space import job_template, soon
from e2e.node import images
from e2e.node.site import manual
from recur.api.values import instant
from release.build import build


def restarts(site):
    return sum(found["restartCount"] for pod in site.pods() for found in pod["status"]["containerStatuses"])


def assert_each_occurrence_arrived_once(site, job="tick"):
    site.fires(job, 3)
    until = instant(soon())

    def seconds():
        return Counter(int(instant(headers["Recur-Scheduled-Time"])) for headers in site.arrivals(job))

    eventually(lambda: (found := seconds()).keys() >= set(range(min(found), int(until))), 90)
    assert [second for second, count in seconds().items() if count > 1] == []


def as_user(site, user, password_variable, code):
    """Runs JavaScript in MongoDB's pod, signed in as one of its users."""
    options = f'--quiet -u {user} -p "${password_variable}" --authenticationDatabase admin'
    command = f"""sh -c 'mongosh {options} recur --eval "$0"' '{code}'"""
    return site.sh(f"kubectl -n recur exec recur-mongodb-0 -c mongod -- {command}", check=False)


def test_the_default_install_fires_requests_and_jobs(site):
    notes, shop = site.install(), site.shop
    site.sh(re.search(r"kubectl -n default apply.*?\nEOF\n", notes, re.DOTALL)[0])
    shop.kubectl("expose", "pod", "web", "--name=headless", "--cluster-ip=None", "--port=8080")
    shop.kubectl("create", "service", "externalname", "alias", "--external-name=web.shop.svc.cluster.local")
    hosts = ["web", "web.shop", "web.shop.svc", "web.shop.svc.cluster.local", "headless", "alias"]
    for host in hosts:
        shop.create(host, runAt=soon(2), http={"url": f"http://{host}:8080/"})
    command = ["sh", "-c", "echo $RECUR_JOB_NAME ran"]
    shop.create("backup", runAt=soon(), jobTemplate=job_template(image=images.PYTHON, command=command))
    shop.create("broken", runAt=soon(), jobTemplate=job_template(image=images.PYTHON, command=["false"]))

    for host in hosts:
        shop.status(host, phase="Completed", lastResult="Succeeded")
        assert len(site.arrivals(host)) == 1
    (run,) = shop.status("backup", phase="Completed", lastResult="Succeeded")["recentRuns"]
    assert shop.kubectl("logs", f"job/{run['objectName']}").stdout == "backup ran\n"
    shop.status("broken", phase="Completed", lastResult="Failed")
    hello = "kubectl logs -l batch.kubernetes.io/job-name"
    eventually(lambda: "Hello from 20" in site.sh(hello, check=False), 60)
    assert restarts(site) == 0


def test_restarts_of_the_operator_and_of_mongodb_double_no_run(site):
    site.install()
    site.start_ticking()
    site.sh("kubectl -n recur rollout restart deployment/recur")
    site.settle()
    site.fires("tick", 2)
    oldest = site.history("tick")[-1]

    site.sh("kubectl -n recur delete pod recur-mongodb-0")
    site.settle()
    assert_each_occurrence_arrived_once(site)
    assert site.history("tick")[-1] == oldest  # so the volume has kept the data
    assert restarts(site) == 0


def test_the_probes_tell_an_outage_of_mongodb_from_a_frozen_process(site):
    site.install("--set replicas=1")
    site.sh("kubectl -n recur scale statefulset recur-mongodb --replicas=0")
    operator = "pod -l app.kubernetes.io/component=operator"
    site.sh(f"kubectl -n recur wait --for=condition=Ready=false --timeout=90s {operator}")
    site.sh("kubectl -n recur scale statefulset recur-mongodb --replicas=1")
    site.settle()
    assert restarts(site) == 0

    (pod,) = site.pods("operator")
    container = pod["status"]["containerStatuses"][0]["containerID"].removeprefix("containerd://")
    site.sh(f"ctr --namespace=k8s.io tasks kill --signal=SIGSTOP {container}")
    eventually(lambda: restarts(site) == 1, 120)
    site.settle()
    site.start_ticking()


def test_any_user_id_will_do_and_so_will_mongodb_8_with_its_limited_users(site):
    """The ids are of the kind that OpenShift assigns."""
    ids = '{"runAsUser": 1000680000, "runAsGroup": 0, "fsGroup": 1000680000}'
    contexts = [f"--set-json '{prefix}podSecurityContext={ids}'" for prefix in ("", "mongodb.")]
    site.install(*contexts, f"--set mongodb.image={images.MONGODB_8}")
    site.start_ticking()
    assert site.sh("kubectl -n recur exec deploy/recur -- id -u") == "1000680000\n"

    operator, reader = ("recur", "OPERATOR_PASSWORD"), ("recur-reader", "READER_PASSWORD")
    assert as_user(site, *reader, "db.jobs.findOne().name") == "tick\n"
    assert "not authorized" in as_user(site, *reader, "db.jobs.deleteMany({})")
    assert "not authorized" in as_user(site, *operator, 'db.getSiblingDB("other").a.insertOne({})')
    assert "not authorized" in as_user(site, *operator, 'db.getSiblingDB("admin").getUsers()')
    anonymous = "kubectl -n recur exec recur-mongodb-0 -c mongod -- mongosh --quiet recur --eval"
    for code in ("db.jobs.findOne()", 'db.createUser({user: "a", pwd: "b", roles: []})'):
        assert "requires authentication" in site.sh(f"{anonymous} '{code}'", check=False)

    passwords = site.sh(
        "kubectl -n recur exec recur-mongodb-0 -c mongod -- env | grep _PASSWORD= | cut -d= -f2"
    )
    logs = site.sh("kubectl -n recur logs -l app.kubernetes.io/name=recur --all-containers --tail=-1")
    assert [password in logs for password in set(passwords.split())] == [False] * 3


def test_an_upgrade_from_the_last_release_keeps_the_data_and_doubles_no_run(site):
    repository, tag = images.RELEASED.split(":")
    image = f"--set image.repository={repository},image.tag={tag}"
    home = (
        "--set extraEnv[0].name=HOME,extraEnv[0].value=/tmp"  # without it, that image needs another runtime
    )
    site.install(image, home, chart=checkout() / "charts/recur")
    site.start_ticking()
    site.shop.create("done", runAt=soon(), http={"url": "http://web:8080/"})
    before = site.shop.status("done", phase="Completed")
    history = eventually(lambda: site.history("done"))

    site.sh("helm upgrade recur charts/recur -n recur --reset-values")
    site.settle()
    assert_each_occurrence_arrived_once(site)
    del before["conditions"]  # their wording is free to change
    assert (site.shop.status("done").items() >= before.items(), site.history("done")) == (True, history)
    assert "StateLost" not in str(site.history("tick"))
    assert site.sh("kubectl -n recur exec deploy/recur -- printenv RECUR_MONGODB_URI").startswith(
        "mongodb://recur:"
    )

    site.sh("helm rollback recur -n recur")
    site.settle()
    assert_each_occurrence_arrived_once(site)


def test_the_plain_manifest_installs(site):
    build(site.folder / "dist", None)
    site.sh(manual("install.md")["Without Helm"][0])
    site.settle()
    site.start_ticking()

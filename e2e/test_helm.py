"""Helm 3 and 4 against an API server that has no CRDs yet."""

import re
import shutil

import pytest
import yaml

from e2e.harness.chart import CHART, chart_variables, helm
from e2e.harness.cluster import Cluster
from e2e.harness.operator import Operator
from e2e.harness.process import eventually
from e2e.harness.space import Space, job_template, soon

CRDS = "recurringjobs.recur.dev", "calendars.recur.dev", "runqueues.recur.dev", "runrequests.recur.dev"
SECOND = {"crds": {"install": False}}


@pytest.fixture(scope="module")
def bare(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("bare"), crds=False, controllers=False) as cluster:
        yield cluster


def get(cluster, *what):
    return yaml.safe_load(cluster.kubectl("get", *what, "-o=yaml").stdout)


def older_chart(folder):
    """The chart as if its CRD did not have the short name yet."""
    shutil.copytree(CHART, folder)
    for file in (folder / "files/crds").iterdir():
        crd = yaml.safe_load(file.read_text())
        crd["spec"]["names"].pop("shortNames", None)
        file.write_text(yaml.safe_dump(crd))
    return folder


@pytest.mark.parametrize("version", [3, 4])
def test_crds_upgrade_with_the_chart_and_jobs_survive_its_uninstall(bare, tmp_path, version):
    def run(*arguments, **options):
        return helm(*arguments, "-n", f"helm-{version}", version=version, cluster=bare, **options).stdout

    bare.kubectl("delete", "crd", "--all")
    notes = run("install", "recur", older_chart(tmp_path / "older"), "--create-namespace")
    bare.kubectl("wait", "--for=condition=Established", "crd", *CRDS)
    bare.kubectl("apply", "-f", "-", input=re.search(r"<<'EOF'\n(.*)\nEOF", notes, re.DOTALL)[1])
    job = get(bare, CRDS[0], "hello")
    assert "shortNames" not in get(bare, "crd", CRDS[0])["spec"]["names"]

    run("upgrade", "recur", CHART, values={"replicas": 3, "settings": {"namespaces": ["default"]}})
    assert get(bare, "crd", CRDS[0])["spec"]["names"]["shortNames"] == ["rj"]
    assert get(bare, "deployment", "recur", "-n", f"helm-{version}")["spec"]["replicas"] == 3
    assert not get(bare, "clusterrolebindings", "-l", "app.kubernetes.io/instance=recur")["items"]

    run("uninstall", "recur")
    kinds = "deploy,sts,svc,sa,cm,pdb,netpol,roles,rolebindings,clusterroles,flowschemas"
    eventually(lambda: not get(bare, kinds, "-A", "-l", "app.kubernetes.io/instance=recur")["items"])
    assert get(bare, CRDS[0], "hello") == job
    for crd in get(bare, "crd", *CRDS)["items"]:
        assert crd["metadata"]["annotations"]["argocd.argoproj.io/sync-options"] == "Prune=false,Delete=false"

    run("install", "recur", CHART)
    assert get(bare, CRDS[0], "hello") == job
    run("uninstall", "recur")


def test_a_release_fires_a_request_and_a_job(bare, mongo, receiver):
    """The operator runs as a process, with the account and the settings that Helm has installed."""
    bare.kubectl("delete", "crd", "--all")
    values = {"settings": {"allowNetworks": ["127.0.0.1"]}}
    helm("install", "fires", CHART, "-n", "fires", "--create-namespace", values=values, cluster=bare)
    bare.kubectl("wait", "--for=condition=Established", "crd", *CRDS)
    kubeconfig = bare.write_kubeconfig("fires", bare.service_account_token("fires", "recur-fires"))
    env = chart_variables(get(bare, "deployment", "recur-fires", "-n", "fires"))
    operator = Operator(
        bare.folder, env | {"KUBECONFIG": kubeconfig, "RECUR_MONGODB_URI": mongo.uri("fires")}
    )
    try:
        operator.start().ready()
        space = Space(bare, "shop", None)
        space.create("request", runAt=soon(), http={"url": receiver.url})
        space.create("job", runAt=soon(), jobTemplate=job_template())
        space.status("request", phase="Completed", runCount=1)
        eventually(space.objects)
    finally:
        operator.stop()
    assert operator.crashes() == []


def test_both_pods_pass_the_restricted_profile_with_every_extra(bare):
    bare.create_namespace("strict")
    bare.kubectl("label", "namespace", "strict", "pod-security.kubernetes.io/enforce=restricted")
    placement = {
        "nodeSelector": {"pool": "system"},
        "tolerations": [{"key": "system", "operator": "Exists"}],
        "priorityClassName": "system-cluster-critical",
        "podAnnotations": {"note": "{{ not: a template }}\n- x"},
    }
    extras = {
        "imagePullSecrets": [{"name": "pull"}],
        "extraEnv": [{"name": "HTTPS_PROXY", "value": "http://proxy:3128"}],
        "extraVolumes": [{"name": "ca", "configMap": {"name": "ca"}}],
        "extraVolumeMounts": [{"name": "ca", "mountPath": "/etc/ca"}],
        "mongodb": placement | {"storage": {"className": "fast"}},
    }
    longest = "1." + "a" * 51
    helm("install", longest, CHART, "-n", "strict", values=SECOND | placement | extras, cluster=bare)
    workloads = get(bare, "deploy,sts", "-n", "strict")["items"]
    assert len(workloads) == 2
    for workload in workloads:
        template = workload["spec"]["template"]
        assert template["metadata"]["annotations"].items() >= placement["podAnnotations"].items()
        assert template["spec"]["tolerations"] == placement["tolerations"]
        # The StatefulSet controller adds the claim's volume, and a label of its name and a hash.
        template["spec"]["volumes"].append({"name": "data", "persistentVolumeClaim": {"claimName": "data"}})
        template["metadata"]["labels"]["controller-revision-hash"] = (
            f"{workload['metadata']['name']}-{'0' * 10}"
        )
        template["metadata"]["name"] = workload["metadata"]["name"]
        answer = bare.api.post("/api/v1/namespaces/strict/pods?dryRun=All", json=template)
        assert answer.status_code == 201, answer.text


def test_two_releases_in_one_namespace_need_different_instances(bare):
    def install(release, **settings):
        values = SECOND | {"settings": settings}
        arguments = "install", release, CHART, "-n", "twins", "--create-namespace"
        return helm(*arguments, values=values, cluster=bare, check=False)

    assert install("a").returncode == 0
    assert 'Role "recur-lease"' in install("b").stderr
    assert install("b", instance="b").returncode == 0

"""The Kustomize components and the examples in gitops/."""

import json
import os
import subprocess

import pytest
import yaml

from e2e.harness.chart import CHART, Manifests, render
from e2e.harness.tools import ROOT, tool

GITOPS = ROOT / "gitops"
POD = """
serviceAccountName: account
priorityClassName: priority
imagePullSecrets: [{name: secret}]
initContainers: &containers
  - name: main
    image: backup
    envFrom: [{configMapRef: {name: config}}, {secretRef: {name: secret}}]
    env:
      - {name: LEVEL, value: info}
      - {name: A, valueFrom: {configMapKeyRef: {name: config, key: a}}}
      - {name: B, valueFrom: {secretKeyRef: {name: secret, key: a}}}
containers: *containers
volumes:
  - {name: a, configMap: {name: config}}
  - {name: b, secret: {secretName: secret}}
  - {name: c, persistentVolumeClaim: {claimName: claim}}
  - {name: d, projected: {sources: [{configMap: {name: config}}, {secret: {name: secret}}]}}
"""


def manifest(version, kind, name, **rest):
    return {"apiVersion": version, "kind": kind, "metadata": {"name": name}, **rest}


def job(**spec):
    return manifest("recur.dev/v1", "RecurringJob", "job", spec=spec)


def kustomize(folder, component, objects, **kustomization):
    (folder / "objects.yaml").write_text("\n---\n".join(map(json.dumps, objects)))
    kustomization |= {
        "resources": ["objects.yaml"],
        "components": [os.path.relpath(GITOPS / component, folder)],
    }
    (folder / "kustomization.yaml").write_text(json.dumps(kustomization))
    return Manifests(subprocess.check_output([tool("kubectl"), "kustomize", folder], text=True))


def test_kustomize_treats_a_job_template_as_it_treats_a_cronjobs(tmp_path):
    def both(pod):
        spec = {"jobTemplate": {"spec": {"template": {"spec": pod}}}}
        return [job(**spec), manifest("batch/v1", "CronJob", "job", spec=spec)]

    others = [
        manifest("v1", "ServiceAccount", "account"),
        manifest("v1", "PersistentVolumeClaim", "claim"),
        manifest("scheduling.k8s.io/v1", "PriorityClass", "priority"),
    ]
    change = {"containers": [{"name": "main", "env": [{"name": "LEVEL", "value": "debug"}]}]}
    built = kustomize(
        tmp_path,
        "kustomize",
        both(yaml.safe_load(POD)) + others,
        namePrefix="prod-",
        configMapGenerator=[{"name": "config", "literals": ["a=b"]}],
        secretGenerator=[{"name": "secret", "literals": ["a=b"]}],
        images=[{"name": "backup", "newTag": "2"}],
        patches=[{"patch": json.dumps(patch)} for patch in both(change)],
    )
    spec = built.one("RecurringJob")["spec"]
    assert spec == built.one("CronJob")["spec"]
    (container,) = spec["jobTemplate"]["spec"]["template"]["spec"]["containers"]
    assert container["image"] == "backup:2"
    assert [variable.get("value") for variable in container["env"]] == ["debug", None, None]
    assert container["envFrom"][0]["configMapRef"]["name"] == built.one("ConfigMap")["metadata"]["name"]


def test_kustomize_follows_names_and_merges_headers_outside_a_job_template(tmp_path):
    def spec(secret, prefix, tier):
        key = {"name": secret, "key": "a"}
        headers = [{"name": "Tier", "value": tier}, {"name": "Token", "valueFrom": {"secretKeyRef": key}}]
        http = {"urlFrom": {"secretKeyRef": key}, "signingSecretRef": key, "headers": headers}
        account = {"serviceAccountName": f"{prefix}account"}
        http["auth"] = {
            "basic": {"secretRef": {"name": secret}},
            "oauth2": {"clientIdFrom": {"secretKeyRef": key}, "clientSecretRef": key},
            "serviceAccountToken": account,
        }
        return {
            "patch": account
            | {"target": {"apiVersion": "apps/v1", "kind": "Deployment", "name": f"{prefix}web"}},
            "http": http | {"tls": {"caSecretRef": key, "clientCertSecretRef": {"name": secret}}},
            "calendars": [{"name": f"{prefix}holidays"}],
            "resource": account,
        }

    others = [manifest("recur.dev/v1", "Calendar", "holidays"), manifest("v1", "ServiceAccount", "account")]
    built = kustomize(
        tmp_path,
        "kustomize",
        [job(**spec("secret", "", "test")), manifest("apps/v1", "Deployment", "web"), *others],
        namePrefix="prod-",
        secretGenerator=[{"name": "secret", "literals": ["a=b"]}],
        patches=[{"patch": json.dumps(job(http={"headers": [{"name": "Tier", "value": "prod"}]}))}],
    )
    assert built.one("RecurringJob")["spec"] == spec(built.one("Secret")["metadata"]["name"], "prod-", "prod")


def test_the_argo_cd_component_adds_to_argocd_cm(tmp_path):
    built = kustomize(tmp_path, "argocd", [manifest("v1", "ConfigMap", "argocd-cm", data={"url": "mine"})])
    assert built.one("ConfigMap")["metadata"]["name"] == "argocd-cm"
    assert built.one("ConfigMap")["data"] == {
        "url": "mine",
        "resource.customizations.health.recur.dev_RecurringJob": (GITOPS / "argocd/health.lua").read_text(),
        "resource.customizations.health.recur.dev_RunQueue": (GITOPS / "argocd/health-queue.lua").read_text(),
        "resource.customizations.health.recur.dev_RunRequest": (
            GITOPS / "argocd/health-request.lua"
        ).read_text(),
        "resource.customizations.actions.recur.dev_RecurringJob": (
            GITOPS / "argocd/actions.yaml"
        ).read_text(),
    }


@pytest.mark.parametrize("system", ["argocd", "flux"])
def test_an_example_names_the_chart_and_values_that_it_takes(system):
    if system == "argocd":
        source = Manifests((GITOPS / "argocd/applications.yaml").read_text())[0]["spec"]["source"]
        path, values = source["path"], source["helm"]["valuesObject"]
    else:
        release = Manifests((GITOPS / "flux/recur.yaml").read_text()).one("HelmRelease")["spec"]
        path, values = release["chart"]["spec"]["chart"], release["values"]
    assert ROOT / path == CHART
    (container,) = render(values).one("Deployment")["spec"]["template"]["spec"]["containers"]
    assert container["image"] == "my-registry/recur:0.1.0"


def test_kustomize_follows_the_names_of_a_queue_and_of_a_requests_job(tmp_path):
    request = manifest("recur.dev/v1", "RunRequest", "once", spec={"job": "job"})
    objects = [job(queue="partner"), manifest("recur.dev/v1", "RunQueue", "partner"), request]
    built = kustomize(tmp_path, "kustomize", objects, namePrefix="prod-")
    assert built.one("RecurringJob")["spec"] == {"queue": "prod-partner"}
    assert built.one("RunRequest")["spec"] == {"job": "prod-job"}

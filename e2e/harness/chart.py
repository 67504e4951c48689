"""The Helm chart, rendered or installed by a real Helm."""

import json
import subprocess

import yaml

from e2e.harness.operator import clean_environment
from e2e.harness.tools import ROOT, tool

CHART = ROOT / "charts" / "recur"
EXTERNAL_MONGODB = {"mongodb": {"enabled": False}, "externalMongodb": {"uriSecret": {"name": "mongodb"}}}


def helm(*arguments, values=None, version=4, cluster=None, check=True):
    command = [tool("helm", version), *map(str, arguments)]
    command += [] if values is None else ["--values=-"]
    env = clean_environment() | {"KUBECONFIG": str(cluster.kubeconfig) if cluster else "/dev/null"}
    env |= {"KUBECACHEDIR": str(cluster.folder / "cache")} if cluster else {}
    done = subprocess.run(command, input=json.dumps(values), env=env, capture_output=True, text=True)
    assert not check or done.returncode == 0, done.stderr
    return done


class Manifests(list):
    """The objects of a release."""

    def __init__(self, text):
        super().__init__(filter(None, yaml.load_all(text, yaml.CSafeLoader)))

    def of(self, *kinds):
        return [found for found in self if found["kind"] in kinds]

    def one(self, kind):
        (found,) = self.of(kind)
        return found


def render(values=None, release="recur", namespace="recur", version=4):
    done = helm("template", release, CHART, f"--namespace={namespace}", values=values, version=version)
    return Manifests(done.stdout)


def chart_variables(deployment):
    """The variables to which the chart gives the operator a literal value."""
    (container,) = deployment["spec"]["template"]["spec"]["containers"]
    return {variable["name"]: variable["value"] for variable in container["env"] if "value" in variable}


def apply(cluster, manifest):
    """Server-side apply, without the cost of starting kubectl, for kinds whose plural only adds an s."""
    version, metadata = manifest["apiVersion"], manifest["metadata"]
    path = f"/apis/{version}" if "/" in version else f"/api/{version}"
    path += f"/namespaces/{metadata['namespace']}" if "namespace" in metadata else ""
    answer = cluster.api.patch(
        f"{path}/{manifest['kind'].lower()}s/{metadata['name']}?fieldManager=harness&force=true",
        content=json.dumps(manifest),
        headers={"Content-Type": "application/apply-patch+yaml"},
    )
    assert answer.is_success, answer.text

"""What the chart renders, and which values it refuses."""

import json
import re
from dataclasses import fields

import pytest
import yaml

from e2e.harness.chart import CHART, EXTERNAL_MONGODB, helm, render
from e2e.harness.tools import ROOT
from recur.settings import Settings

VALUES = yaml.safe_load((CHART / "values.yaml").read_text())
MONITORED = {"serviceMonitor": {"enabled": True}, "alerts": {"enabled": True}}
NAMESPACED = {"settings": {"namespaces": ["shop"]}, "crds": {"install": False}, "rbac": {"userRoles": False}}
SETTINGS = {f"RECUR_{setting.name.upper()}": setting.metadata for setting in fields(Settings)}


def pod(manifests, kind="Deployment"):
    return manifests.one(kind)["spec"]["template"]


def variables(manifests):
    return {v["name"]: v.get("value") for v in pod(manifests)["spec"]["containers"][0]["env"]}


def alerts(manifests):
    groups = manifests.one("PrometheusRule")["spec"]["groups"]
    return {rule["alert"]: rule for group in groups for rule in group["rules"]}


@pytest.mark.parametrize("version", [3, 4])
def test_the_chart_passes_lint(version):
    assert "0 chart(s) failed" in helm("lint", "--strict", CHART, values=MONITORED, version=version).stdout


def test_every_rendering_is_the_same_in_helm_3_and_4():
    assert (
        helm("template", CHART, values=MONITORED).stdout == helm("template", CHART, values=MONITORED).stdout
    )
    assert render(MONITORED, version=3) == render(MONITORED, version=4)


def test_the_chart_has_the_version_of_the_package():
    chart = yaml.safe_load((CHART / "Chart.yaml").read_text())
    assert f'\nversion = "{chart["appVersion"]}"\n' in (ROOT / "pyproject.toml").read_text()


def test_the_schema_is_closed_and_lists_exactly_the_values():
    def compare(schema, values):
        assert schema["additionalProperties"] is False
        assert schema["properties"].keys() - {"global"} == values.keys()
        for name, value in values.items():
            if "properties" in schema["properties"][name]:
                compare(schema["properties"][name], value)

    compare(json.loads((CHART / "values.schema.json").read_text()), VALUES)


def test_the_chart_offers_every_setting_with_the_operators_default():
    offered = {"RECUR_" + re.sub("([A-Z])", r"_\1", name).upper() for name in VALUES["settings"]}
    assert SETTINGS.keys() - offered == {
        f"RECUR_{name}" for name in ("MONGODB_URI", "LISTEN", "LEASE_NAMESPACE", "MESH")
    }
    rendered = variables(render(EXTERNAL_MONGODB))
    assert rendered.keys() <= SETTINGS.keys()
    assert {name: rendered.get(name, "") for name in offered} == {
        name: SETTINGS[name]["default"] for name in offered
    }


def test_the_manual_lists_every_setting_with_its_default():
    rows = re.findall(r"^\| `(RECUR_\w+)` \|(.*?)\|", (ROOT / "docs/operate.md").read_text(), re.MULTILINE)
    assert {name: default.strip(" `") for name, default in rows} == {
        name: setting["default"] for name, setting in SETTINGS.items()
    }


@pytest.mark.parametrize("version", [3, 4])
def test_settings_reach_the_operator_as_they_were_written(version):
    settings = {
        "namespaces": ["shop", "123"],
        "labelSelector": "tier in (a, b),!legacy",
        "allowNetworks": ["10.0.0.0/8", "fd00::/8"],
        "maxInFlight": 10_000_000,
        "maxJobMetrics": 0,
        "resumeAfter": 0,
        "suspendAll": True,
    }
    manifests = render({"settings": settings}, version=version)
    assert variables(manifests).items() >= {
        ("RECUR_NAMESPACES", "shop,123"),
        ("RECUR_LABEL_SELECTOR", "tier in (a, b),!legacy"),
        ("RECUR_ALLOW_NETWORKS", "10.0.0.0/8,fd00::/8"),
        ("RECUR_MAX_IN_FLIGHT", "10000000"),
        ("RECUR_MAX_JOB_METRICS", "0"),
        ("RECUR_RESUME_AFTER", "0"),
        ("RECUR_SUSPEND_ALL", "true"),
    }
    assert {role["metadata"]["namespace"] for role in manifests.of("Role")} == {"recur", "shop", "123"}


@pytest.mark.parametrize(("drain", "grace"), [("150s", 180), ("1h09m5s", 4175), (0, 30)])
def test_the_grace_period_outlasts_the_drain(drain, grace):
    assert (
        pod(render({"settings": {"drainTimeout": drain}}))["spec"]["terminationGracePeriodSeconds"] == grace
    )


def test_every_selector_picks_the_pod_that_it_is_meant_for():
    manifests = render(MONITORED | {"podLabels": {"team": "a"}})
    labels = {kind: pod(manifests, kind)["metadata"]["labels"] for kind in ("Deployment", "StatefulSet")}

    def picks(selector):
        return [
            kind for kind in labels if selector.get("matchLabels", selector).items() <= labels[kind].items()
        ]

    services = {service["metadata"]["name"]: service for service in manifests.of("Service")}
    policy = manifests.one("NetworkPolicy")["spec"]
    (peer,) = policy["ingress"][0]["from"]
    spread = [rule["labelSelector"] for rule in pod(manifests)["spec"]["topologySpreadConstraints"]]
    budget = manifests.one("PodDisruptionBudget")["spec"]["selector"]
    for selector in (services["recur"]["spec"]["selector"], peer["podSelector"], budget, *spread):
        assert picks(selector) == ["Deployment"]
    for selector in (services["recur-mongodb"]["spec"]["selector"], policy["podSelector"]):
        assert picks(selector) == ["StatefulSet"]

    monitor = manifests.one("ServiceMonitor")["spec"]
    wanted = monitor["selector"]["matchLabels"].items()
    assert [name for name in services if wanted <= services[name]["metadata"]["labels"].items()] == ["recur"]
    assert monitor["endpoints"][0]["port"] == services["recur"]["spec"]["ports"][0]["name"]


def test_a_new_image_or_setting_does_not_restart_mongodb():
    changed = render({"image": {"tag": "9.9.9"}, "settings": {"logLevel": "debug"}})
    assert pod(changed, "StatefulSet") == pod(render(), "StatefulSet")


def test_the_pods_take_a_sidecar_only_if_the_operator_knows_of_the_mesh():
    for kind in ("Deployment", "StatefulSet"):
        metadata = pod(render(), kind)["metadata"]
        assert metadata["labels"]["sidecar.istio.io/inject"] == "false"
        assert metadata["annotations"]["linkerd.io/inject"] == "disabled"
    meshed = render({"mesh": {"enabled": True}, "podLabels": {"sidecar.istio.io/inject": "true"}})
    assert (
        variables(meshed)["RECUR_MESH"]
        == pod(meshed)["metadata"]["labels"]["sidecar.istio.io/inject"]
        == "true"
    )
    assert "inject" not in json.dumps(pod(meshed, "StatefulSet")["metadata"])


def test_a_digest_pins_the_image():
    digest = "sha256:" + "a" * 64
    manifests = render({"image": {"repository": "localhost:5000/recur", "tag": "1", "digest": digest}})
    assert pod(manifests)["spec"]["containers"][0]["image"] == f"localhost:5000/recur:1@{digest}"


NO_IDS = {"podSecurityContext": dict.fromkeys(VALUES["podSecurityContext"])}


@pytest.mark.parametrize("values", [{"openshift": True}, NO_IDS | {"mongodb": NO_IDS}])
def test_user_ids_can_be_left_to_the_platform(values):
    manifests = render(values)
    for kind in ("Deployment", "StatefulSet"):
        assert pod(manifests, kind)["spec"]["securityContext"].keys() == {"runAsNonRoot", "seccompProfile"}


def test_every_image_name_has_its_registry():
    texts = [helm("install", "recur", CHART, "--dry-run=client").stdout]
    texts += [file.read_text() for file in (ROOT / "examples").glob("*.yaml")]
    names = re.findall(
        r'(?:\bimage: "?|ARG BASE_IMAGE=)(\w\S+)', "".join(texts) + (ROOT / "Dockerfile").read_text()
    )
    assert len(names) == 6
    assert [name for name in names if not name.startswith("docker.io/")] == []


@pytest.mark.parametrize(
    ("values", "count"), [({}, 1), ({"flowSchema": False}, 0), (NAMESPACED | {"flowSchema": True}, 1)]
)
def test_the_flow_schema_can_be_asked_for_or_left_out(values, count):
    assert len(render(values).of("FlowSchema")) == count


def test_releases_of_one_name_in_two_namespaces_share_no_object():
    def names(namespace, served):
        manifests = render(
            {"crds": {"install": False}, "settings": {"namespaces": served}}, namespace=namespace
        )
        return {(o["kind"], o["metadata"].get("namespace"), o["metadata"]["name"]) for o in manifests}

    assert not names("one", []) & names("two", [])
    assert not names("one", ["shop"]) & names("two", ["shop"])


def test_alerts_can_be_left_out_labelled_and_linked():
    chosen = {"disabled": ["RecurAllSuspended"], "ruleLabels": {"team": "a"}, "runbookUrl": "https://wiki/m"}
    rules = alerts(render({"alerts": {"enabled": True} | chosen}, release="b", namespace="ops"))
    assert alerts(render(MONITORED)).keys() - rules.keys() == {"RecurAllSuspended"}
    for name, rule in rules.items():
        assert rule["labels"].keys() == {"severity", "team"}
        assert rule["annotations"]["runbook_url"] == f"https://wiki/m#{name.lower()}"
        assert len(re.findall(r"\brecur_\w+", rule["expr"])) == rule["expr"].count(
            '{job="recur-b", namespace="ops"'
        )


def test_every_alert_has_a_runbook_entry():
    entries = re.findall(r"^### (Recur\w+)$", (ROOT / "docs/monitor.md").read_text(), re.MULTILINE)
    assert entries == list(alerts(render(MONITORED)))


def test_the_sidecar_gets_the_dashboard_file():
    carried = render().one("ConfigMap")
    assert carried["metadata"]["labels"]["grafana_dashboard"] == "1"
    assert json.loads(carried["data"]["recur.json"]) == json.loads(
        (CHART / "files/dashboard.json").read_text()
    )


@pytest.mark.parametrize(
    ("given", "named"),
    [
        ("replicaCount=3", "replicaCount"),
        ("settings.namespace=shop", "namespace"),
        ("mongodb.storage.sise=1Gi", "sise"),
        ("resources.limit.memory=1Gi", "limit"),
        ("resources.limits.memory=1GB", "limits/memory"),
        ("replicas=two", "replicas"),
        ("image.repository=recur:1.0", "image/repository"),
        ("settings.namespaces=shop", "settings/namespaces"),
        ("settings.namespaces={Shop}", "settings/namespaces"),
        ("settings.allowNetworks={10.0.0.0/33}", "settings/allowNetworks"),
        ("settings.labelSelector=a=$(MONGODB_PASSWORD)", "settings/labelSelector"),
        ("settings.drainTimeout=150", "settings/drainTimeout"),
        ("settings.maxInFlight=0", "settings/maxInFlight"),
        ("settings.historyMaxBytes=5Gi", "settings.historyMaxBytes"),
        ("mongodb.storage.size=4G", "mongodb.storage.size"),
        ("podSecurityContext.runAsUser=0", "podSecurityContext/runAsUser"),
        ("serviceMonitor.interval=5m", "serviceMonitor/interval"),
        ("mongodb.enabled=false", "externalMongodb.uriSecret.name"),
        ("externalMongodb.uriSecret.name=db", "mongodb.enabled"),
        ("externalMongodb.tlsSecret=tls", "externalMongodb.tlsSecret"),
        ("serviceAccount.create=false", "serviceAccount.name"),
        ("serviceAccount.create=false,serviceAccount.name=a,serviceAccount.annotations.b=c", "annotations"),
        ("rbac.runnerServiceAccounts={recur}", "rbac.runnerServiceAccounts"),
        ("extraEnv[0].name=RECUR_NAMESPACES", "extraEnv sets RECUR_NAMESPACES"),
        (r"podLabels.app\.kubernetes\.io/name=x", "podLabels sets app.kubernetes.io/name"),
        (r"podAnnotations.linkerd\.io/inject=enabled", "mesh.enabled"),
        ("alerts.disabled={RecurJobPause}", "alerts.disabled names RecurJobPause,"),
    ],
)
@pytest.mark.parametrize("version", [3, 4])
def test_a_bad_value_is_refused_by_name(given, named, version):
    done = helm("template", "recur", CHART, "--set", given, version=version, check=False)
    assert done.returncode != 0
    assert named in done.stderr


def test_a_namespaced_release_can_do_without_cluster_scoped_objects():
    assert {found["metadata"].get("namespace") for found in render(NAMESPACED)} == {"recur", "shop"}

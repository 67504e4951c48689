"""`patch`: changes to existing objects, made with a ServiceAccount's rights."""

import base64
import json
import re
import shlex

from e2e.harness.space import Space, soon

DEPLOYMENT = {"apiVersion": "apps/v1", "kind": "Deployment"}
MAP = {"apiVersion": "v1", "kind": "ConfigMap"}
TO_ZERO = {"target": DEPLOYMENT | {"name": "web"}, "subresource": "scale", "merge": {"spec": {"replicas": 0}}}


def read(space, kind, name):
    return json.loads(space.kubectl("get", kind, name, "-o=json").stdout)


def maps(space, **tiers):
    space.apply(
        *(MAP | {"metadata": {"name": name, "labels": {"tier": tier}}} for name, tier in tiers.items())
    )


def test_a_missing_grant_is_named_with_the_commands_that_fix_it(space):
    space.kubectl("create", "deployment", "web", "--image=web", "--replicas=2")
    space.create("job", runAt=soon(), patch=TO_ZERO)
    status = space.status("job", lastResult="Forbidden", phase="Active", consecutiveFailures=0)
    assert "may not patch deployments.apps/scale" in status["message"]
    for command in re.findall(r"kubectl ([^&]+)", status["message"]):
        space.cluster.kubectl(*shlex.split(command))
    run = space.status("job", phase="Completed", runCount=1)["recentRuns"][0]
    assert (run["message"], run["objectName"]) == ("Patched Deployment web", "web")
    assert read(space, "deployment", "web")["spec"]["replicas"] == 0


def test_a_selector_patches_what_it_matches_in_the_jobs_namespace_only(space, cluster):
    other = Space(cluster, f"{space.name}-other", None)
    maps(space, a="web", b="api", c="db")
    maps(other, a="web")
    space.kubectl("annotate", "configmap", "a", "old=1")
    selector = {"matchExpressions": [{"key": "tier", "operator": "In", "values": ["web", "api"]}]}
    merge = {"data": {"job": "$(RECUR_JOB_NAME)"}, "metadata": {"annotations": {"old": None}}}
    job = space.manifest("job", runAt=soon(), patch={"target": MAP | {"selector": selector}, "merge": merge})
    space.kubectl("apply", "--server-side", "-f", "-", input=job)
    assert "may not list configmaps" in space.status("job", lastResult="Forbidden")["message"]
    space.grant(["list", "patch"], "", "configmaps")
    assert space.status("job", runCount=1)["recentRuns"][0]["message"] == "Patched ConfigMap a, b"
    found = [read(where, "configmap", name) for where, name in (*((space, n) for n in "abc"), (other, "a"))]
    assert [each.get("data") for each in found] == [{"job": "job"}, {"job": "job"}, None, None]
    assert "old" not in found[0]["metadata"]["annotations"]


def test_a_patch_that_cannot_be_made_says_why(space):
    space.grant(["list", "patch"], "", "configmaps", "configmaps/scale")
    maps(space, one="some", two="some", **{f"many-{number}": "many" for number in range(101)})
    space.kubectl("patch", "configmap", "one", "-p", '{"immutable": true}')

    def tier(value):
        return {"target": MAP | {"selector": {"matchLabels": {"tier": value}}}}

    cases = {
        "absent": ({"target": MAP | {"name": "absent"}}, "TargetNotFound", "ConfigMap absent does not exist"),
        "part": ({"subresource": "scale"}, "TargetNotFound", "ConfigMap two has no subresource scale"),
        "none": (tier("none"), "TargetNotFound", "No ConfigMap has the labels tier=none"),
        "many": (tier("many"), "TooManyTargets", "none was patched"),
        "some": (tier("some"), "Rejected", "Patched 1 of 2 objects, but"),
        "typo": ({"merge": {"dta": {"a": "b"}}}, "Rejected", 'unknown field "dta"'),
        "kind": ({"target": MAP | {"kind": "Map", "name": "two"}}, "KindNotFound", "no kind Map"),
        "cluster": (
            {"target": MAP | {"kind": "Namespace", "name": space.name}},
            "Rejected",
            "not namespaced",
        ),
        "account": ({"serviceAccountName": "admin"}, "Forbidden", "may not act as ServiceAccount admin"),
    }
    for name, (fields, reason, words) in cases.items():
        patch = {"target": MAP | {"name": "two"}, "merge": {"data": {"a": "b"}}} | fields
        run = space.first_record(name, patch=patch)
        assert (run["reason"], words in run["message"]) == (reason, True), run
    assert "data" not in read(space, "configmap", "many-0")


def test_guarantee_10_a_refusal_does_not_quote_the_patched_object(space, shared):
    canary = "canary-in-a-patched-secret"
    space.secret("target", {"key": canary})
    space.grant(["patch"], "", "secrets")
    target = {"apiVersion": "v1", "kind": "Secret", "name": "target"}
    for name, merge in {
        "typo": {"dta": {}},
        "type": {"immutable": "yes"},
        "base64": {"data": {"a": "?"}},
    }.items():
        run = space.first_record(name, patch={"target": target, "merge": merge})
        assert run["reason"] == "Rejected" and "managedFields" not in run["message"], run
        assert len(run["message"]) < 250, run
    assert (
        space.places_with(shared.replicas[0], canary, base64.b64encode(canary.encode()).decode()[:24]) == []
    )

"""What the chart lets the operator and users do, as the API server judges it."""

import pytest

from e2e.harness.chart import apply
from e2e.harness.install import Install
from e2e.harness.process import eventually


def may(install, verb, resource, namespace="", name="", user=None):
    """`resource` is written as for `kubectl auth can-i`: plural.group/subresource."""
    resource, _, subresource = resource.partition("/")
    plural, _, group = resource.partition(".")
    attributes = {"verb": verb, "group": group, "resource": plural, "subresource": subresource}
    spec = {
        "user": user or f"system:serviceaccount:{install.namespace}:recur",
        "resourceAttributes": attributes | {"namespace": namespace, "name": name},
    }
    answer = install.cluster.api.post(
        "/apis/authorization.k8s.io/v1/subjectaccessreviews", json={"spec": spec}
    )
    return answer.raise_for_status().json()["status"]["allowed"]


@pytest.mark.parametrize("namespaces", [[], ["served"]], ids=["everywhere", "namespaced"])
def test_the_operator_has_no_more_than_it_needs(cluster, mongo, namespaces):
    install = Install(cluster, mongo, f"rights-{len(namespaces)}", namespaces)
    home = install.namespace
    eventually(lambda: may(install, "get", "secrets", "served"))
    eventually(lambda: may(install, "update", "leases.coordination.k8s.io", home, "recur"))
    assert may(install, "impersonate", "serviceaccounts", "served", "recur-runner")
    assert may(install, "watch", "pods", "served")
    for refused in [
        ("list", "secrets", "served"),
        ("watch", "secrets", "served"),
        ("create", "secrets", home),
        ("impersonate", "serviceaccounts", "served", "default"),
        ("impersonate", "users", "", "recur-runner"),
        ("impersonate", "groups", "", "system:masters"),
        ("create", "recurringjobs.recur.dev", "served"),
        ("patch", "recurringjobs.recur.dev", "served"),
        ("create", "runrequests.recur.dev", "served"),
        ("patch", "runqueues.recur.dev", "served"),
        ("create", "pods", "served"),
        ("patch", "pods", "served"),
        ("update", "leases.coordination.k8s.io", home, "another"),
        ("create", "leases.coordination.k8s.io", "served"),
        ("list", "namespaces"),
    ]:
        assert not may(install, *refused), refused


def test_listed_namespaces_bound_the_operator(cluster, mongo):
    install = Install(cluster, mongo, "bounded", ["served"], shared_namespaces="served,opened")
    assert not install.manifests.of("ClusterRoleBinding")
    eventually(lambda: may(install, "list", "endpointslices.discovery.k8s.io", "opened"))
    eventually(lambda: may(install, "watch", "calendars.recur.dev", "served"))
    for namespace in ("opened", "default", install.namespace, ""):
        assert not may(install, "get", "secrets", namespace)
        assert not may(install, "list", "recurringjobs.recur.dev", namespace)


def test_no_runner_accounts_means_none_and_not_all(cluster, mongo):
    install = Install(cluster, mongo, "no-runners", values={"rbac": {"runnerServiceAccounts": []}})
    eventually(lambda: may(install, "get", "secrets", "default"))
    assert not may(install, "impersonate", "serviceaccounts", "default", "recur-runner")


def test_users_get_their_rights_through_view_edit_and_admin(cluster, mongo):
    install = Install(cluster, mongo, "users", ["team"])
    for role in ("view", "edit", "admin"):
        binding = {
            "apiVersion": "rbac.authorization.k8s.io/v1",
            "kind": "RoleBinding",
            "metadata": {"name": role, "namespace": "team"},
            "roleRef": {"kind": "ClusterRole", "name": role},
            "subjects": [{"kind": "User", "name": f"has-{role}"}],
        }
        apply(cluster, binding)

    def rights(user):
        return [
            may(install, verb, resource, "team", user=user)
            for verb, resource in [
                ("watch", "recurringjobs.recur.dev"),
                ("list", "calendars.recur.dev"),
                ("patch", "recurringjobs.recur.dev"),
                ("create", "calendars.recur.dev"),
                ("patch", "recurringjobs.recur.dev/status"),
                ("create", "runrequests.recur.dev"),
                ("patch", "runqueues.recur.dev"),
                ("patch", "runrequests.recur.dev/status"),
            ]
        ]

    eventually(lambda: rights("has-admin") == rights("has-edit") == [*[True] * 4, False, True, True, False])
    eventually(lambda: rights("has-view") == [True, True, *[False] * 6])

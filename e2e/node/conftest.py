"""One node for all tests, and a `site` on it for each."""

import socket

import pytest

from e2e.node.cluster import NodeCluster
from e2e.node.isolation import FOLDER, HOSTNAME
from e2e.node.site import Site

_DIAGNOSIS = """
kubectl get pods -A; kubectl -n recur get events | tail -n 15
kubectl -n recur logs -l app.kubernetes.io/name=recur --all-containers --prefix --tail=6 | cut -c -300
"""


def pytest_collection_modifyitems(items):
    for item in items:
        item.add_marker(pytest.mark.timeout(900))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if report.failed and call.when == "call":
        report.sections.append(("the cluster", item.funcargs["site"].sh(_DIAGNOSIS, check=False)))
    return report


@pytest.fixture(scope="session")
def node():
    assert socket.gethostname() == HOSTNAME, "Run these tests with make node-test"
    with NodeCluster(FOLDER / "cluster") as cluster:
        yield cluster


@pytest.fixture
def site(node, tmp_path):
    made = Site(node, tmp_path)
    yield made
    made.remove()

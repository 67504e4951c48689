"""The examples and the demo, as a user would run them."""

import os
import pty
import signal
import ssl
import subprocess
import sys

import psutil
import trustme

from e2e.harness.oauth import AuthorizationServer
from e2e.harness.process import eventually
from e2e.harness.receiver import Receiver, answer
from e2e.harness.space import soon
from e2e.harness.tools import ROOT
from recur.api import RUN_REQUESTED_AT

DEMO = [sys.executable, "-m", "e2e.demo"]


def test_every_example_applies_and_runs(space, cluster, receiver):
    cluster.add_kind("example.com", "Task", "tasks")
    space.secret("chat-webhook", {"url": receiver.url})
    space.secret("billing-signing", {"key": "whsec_c2VjcmV0c2VjcmV0c2VjcmV0c2VjcmV0"})
    space.kubectl("create", "service", "clusterip", "web", "--tcp=8080")
    for name in ("storefront", "billing", "flags", "partner", "reports"):
        space.kubectl("create", "service", "externalname", name, f"--external-name=web.{space.name}.svc")
    address = space.kubectl("get", "service", "web", "-o=jsonpath={.spec.clusterIP}").stdout
    assert space.recur("validate", "-f", ROOT / "examples").returncode == 0
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("reports.example.com").configure_cert(context)
    space.secret("reports-ca", {"ca.crt": authority.cert_pem.bytes().decode()})
    space.secret("partner", {"secret": "s3cret"})
    space.secret("storefront-login", {"username": "me", "password": "pw"})
    space.kubectl("create", "deployment", "web", "--image=web")
    with Receiver(address, port=8080) as services, Receiver(address, context, 8443) as reports:
        AuthorizationServer(services, {"recur": "s3cret"})
        services.answers |= {
            "/exports": answer(202, headers={"Location": "/exports/1", "Retry-After": "1"}),
            "/exports/1": answer(json={"state": "done"}),
            "/cleanup": answer(json={"ok": True}),
        }
        space.kubectl("apply", "-f", ROOT / "examples")
        space.kubectl("wait", "--for=condition=Ready", "rj", "--all")
        space.kubectl("annotate", "rj", "--all", f"{RUN_REQUESTED_AT}={soon()}")
        assert space.recur("run", "customer-statement", "-p", "customer=1234").returncode == 0
        space.finish(eventually(space.objects)[0])
        names = [job["metadata"]["name"] for job in space.api.get(space.jobs).json()["items"]]
        for name in names:
            space.status(name, lastResult="Succeeded")
    assert len(names) == 14
    arrivals = services.arrivals + receiver.arrivals + reports.arrivals
    assert len({arrival.job for arrival in arrivals if arrival.path != "/token"}) == 9
    assert space.objects("/apis/example.com/v1/tasks")[0]["status"] == {"phase": "Open"}


def test_the_demo_shows_runs_and_ends_by_itself_without_a_terminal():
    done = subprocess.run(DEMO, cwd=ROOT, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("POST /hello") == 3
    assert "export KUBECONFIG=" in done.stdout and "Active" in done.stdout


def test_ctrl_c_leaves_nothing_of_the_demo_running():
    ours, theirs = pty.openpty()
    demo = subprocess.Popen(DEMO, cwd=ROOT, stdin=theirs, stdout=theirs)
    os.close(theirs)
    shown = b""
    while b"Ctrl-C" not in shown:
        shown += os.read(ours, 4096)
    children = psutil.Process(demo.pid).children(recursive=True)
    demo.send_signal(signal.SIGINT)
    assert demo.wait(30) == 0
    os.close(ours)
    assert len(children) >= 5 and not any(child.is_running() for child in children)

"""What a test does on the node: runs a user's commands, and watches what a web server pod receives."""

import json
import os
import re
import subprocess
from pathlib import Path

from e2e.harness.operator import RECUR, clean_environment
from e2e.harness.process import eventually
from e2e.harness.space import Space
from e2e.harness.tools import ROOT, tool
from e2e.node.images import PYTHON

# It logs a request when it arrives. The answer to /slow takes a while, so that one is always under way.
_WEB_SERVER = """
import json, os, time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        os.write(1, json.dumps(dict(self.headers)).encode() + b"\\n")
        time.sleep(1.5 if self.path == "/slow" else 0)
        self.send_response(204)
        self.end_headers()

    def log_message(self, *_):
        pass

ThreadingHTTPServer(("", 8080), Handler).serve_forever()
"""


class Site:
    """The namespace `shop`, with the pod and Service `web`, and a folder that looks like the checkout."""

    def __init__(self, cluster, folder):
        self.cluster, self.folder, self.shop = cluster, folder, Space(cluster, "shop", None)
        for name in ("charts", "crds"):
            (folder / name).symlink_to(ROOT / name)
        eventually(lambda: cluster.api.get("/api/v1/namespaces/shop/serviceaccounts/default").is_success)
        self.shop.kubectl("run", "web", f"--image={PYTHON}", "--command", "--", "python3", "-c", _WEB_SERVER)
        self.shop.kubectl("expose", "pod", "web", "--port=8080")

    def sh(self, script, check=True):
        """Runs commands as an administrator would, and returns their output."""
        programs = [Path(program).parent for program in (tool("kubectl"), tool("helm"), RECUR)]
        env = clean_environment() | {"KUBECONFIG": str(self.cluster.kubeconfig), "HOME": str(self.folder)}
        env["PATH"] = os.pathsep.join([*map(str, programs), os.defpath])
        command = ["bash", "-eo", "pipefail", "-c", script]
        done = subprocess.run(command, cwd=self.folder, env=env, input="", capture_output=True, text=True)
        assert not check or done.returncode == 0, f"{script}\n{done.stdout}{done.stderr}"
        return done.stdout if check else done.stdout + done.stderr

    def install(self, *options, chart="charts/recur"):
        """Installs the release `recur`, in a namespace that enforces the restricted profile."""
        self.sh("kubectl create namespace recur")
        self.sh("kubectl label namespace recur pod-security.kubernetes.io/enforce=restricted")
        notes = self.sh(f"helm install recur {chart} -n recur {' '.join(options)}")
        self.settle()
        return notes

    def settle(self):
        """Waits until every pod in `recur` is up to date and ready, and none is on its way out."""
        workloads = "kubectl -n recur get statefulsets,deployments -o name"
        self.sh(f"{workloads} | xargs -n 1 kubectl -n recur rollout status --timeout=240s")
        eventually(lambda: not any("deletionTimestamp" in pod["metadata"] for pod in self.pods()), 90)

    def pods(self, component=None):
        selector = {"labelSelector": f"app.kubernetes.io/component={component}" if component else ""}
        return self.cluster.api.get("/api/v1/namespaces/recur/pods", params=selector).json()["items"]

    def arrivals(self, job):
        """The headers of each request that `web` has had from the job."""
        log = self.cluster.api.get("/api/v1/namespaces/shop/pods/web/log")
        found = map(json.loads, log.text.splitlines() if log.is_success else ())
        return [headers for headers in found if headers["Recur-Job"] == f"shop/{job}"]

    def fires(self, job, count=1):
        """Waits for that many more requests."""
        wanted = len(self.arrivals(job)) + count
        eventually(lambda: len(self.arrivals(job)) >= wanted, 120, interval=0.3)

    def start_ticking(self, job="tick"):
        """Starts a job of which every occurrence must arrive exactly once."""
        http = {"url": "http://web:8080/slow"}
        policies = {"concurrencyPolicy": "Allow", "missedRunPolicy": "RunAll", "catchUpInterval": "100ms"}
        self.shop.kubectl("wait", "--for=condition=Ready", "pod/web")
        self.shop.create(job, schedule="@every 1s", http=http, **policies)
        self.fires(job, 2)

    def history(self, job):
        """All of the job's records, from MongoDB."""
        command = f"recur history {job} -n shop --limit 10000 -o json"
        return json.loads(self.sh(f"kubectl -n recur exec deploy/recur -- {command}"))

    def remove(self):
        self.sh("kubectl -n recur delete deployments --all --cascade=foreground")  # a drain needs MongoDB
        self.sh("helm list -n recur -q | xargs -r helm uninstall -n recur")
        self.sh("kubectl delete crd --all")
        self.sh("kubectl delete clusterroles,clusterrolebindings,flowschemas -l app.kubernetes.io/name=recur")
        self.sh("kubectl delete jobs,pods --all --all-namespaces --now")
        self.sh("kubectl delete namespace recur shop billing --ignore-not-found")


def manual(page):
    """The shell blocks of a page of the manual, by heading. Lines that need Docker are left out."""
    blocks, heading = {}, None
    for found in re.finditer(
        r"^#+ ([^\n]*)$|^```sh\n(.*?)^```", (ROOT / "docs" / page).read_text(), re.M | re.S
    ):
        heading = found[1] or heading
        if found[2]:
            blocks.setdefault(heading, []).append(re.sub(r"(?m)^(docker|kind) .*\n", "", found[2]))
    return blocks

"""Installs the servers from conda-forge into a cache, on first use."""

import asyncio
import fcntl
import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
CACHE = Path(os.environ.get("RECUR_TOOL_CACHE") or Path.home() / ".cache" / "recur")
KUBERNETES = "1.29", "1.30", "1.31", "1.32", "1.33", "1.34"  # the supported versions, oldest first
OLDEST, NEWEST = KUBERNETES[0], KUBERNETES[-1]
BUNDLES = {
    **{f"kubernetes-{minor}": [f"kubernetes-server {minor}.*"] for minor in KUBERNETES},
    f"kubernetes-{NEWEST}": [f"kubernetes-server {NEWEST}.*", f"kubernetes-client {NEWEST}.*", "etcd"],
    "mongodb-8": ["mongodb 8.*"],
    "mongodb-7": ["mongodb 7.*"],
    "helm-4": ["kubernetes-helm 4.*"],
    "helm-3": ["kubernetes-helm 3.*"],
    "prometheus": ["prometheus"],
    "actionlint": ["actionlint", "shellcheck"],
    "web-servers": ["nginx", "nodejs 26.*", "curl"],
    "python-3.15": ["python 3.15.*"],
    "node": [f"kubernetes-node {NEWEST}.*", "coredns"],
    "mongodb-clients": ["mongo-tools", "nodejs 26.*"],
}
# The others are installed when a target that needs them first runs.
_FOR_MAKE_TEST = [
    f"kubernetes-{OLDEST}",
    f"kubernetes-{NEWEST}",
    "mongodb-8",
    "mongodb-7",
    "helm-4",
    "helm-3",
]
_FOR_MAKE_TEST += ["prometheus", "actionlint", "web-servers"]


def tool(name, version=None):
    """The path of a program: `tool("kubectl")`, `tool("mongod", 7)`, `tool("kube-apiserver", "1.29")`."""
    bundle = {
        "mongod": f"mongodb-{version or 8}",
        "helm": f"helm-{version or 4}",
        "prometheus": "prometheus",
        "actionlint": "actionlint",
        **dict.fromkeys(["nginx", "node", "curl"], "web-servers"),
        **dict.fromkeys(["kubelet", "kube-proxy", "coredns"], "node"),
    }.get(name, f"kubernetes-{version or NEWEST}")
    return str(installed(bundle) / "bin" / name)


def installed(bundle):
    """The folder of a bundle."""
    if not _is_installed(bundle):
        subprocess.run([sys.executable, "-m", "e2e.harness.tools", bundle], cwd=ROOT, check=True)
    return CACHE / bundle


def _is_installed(bundle):
    """With the versions that are asked for now."""
    marker = CACHE / bundle / "installed"
    return marker.exists() and marker.read_text() == str(BUNDLES[bundle])


async def _install(bundle):
    import rattler

    prefix = CACHE / bundle
    print(f"Installing {', '.join(BUNDLES[bundle])} from conda-forge into {prefix}", flush=True)
    shutil.rmtree(prefix, ignore_errors=True)
    records = await rattler.solve(
        ["conda-forge"],
        BUNDLES[bundle],
        gateway=rattler.Gateway(cache_dir=CACHE / "index"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(records, prefix, cache_dir=CACHE / "packages", show_progress=sys.stderr.isatty())
    (prefix / "installed").write_text(str(BUNDLES[bundle]))


def main(bundles):
    CACHE.mkdir(parents=True, exist_ok=True)
    with open(CACHE / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        for bundle in bundles:
            if not _is_installed(bundle):
                asyncio.run(_install(bundle))


if __name__ == "__main__":
    main(sys.argv[1:] or _FOR_MAKE_TEST)
    os._exit(0)  # rattler's threads can crash an interpreter that shuts down around them

"""`make node-test`: installs what a node needs, builds the images, and runs this folder's tests."""

import os
import shutil
import subprocess
import sys

from e2e.harness.tools import installed
from e2e.node import images

PACKAGES = ["containerd", "crun", "containernetworking-plugins", "buildah", "debootstrap"]
PACKAGES += ["iptables", "conntrack", "iproute2"]


def install_packages():
    if not shutil.which("apt-get"):
        sys.exit(f"make node-test needs Debian or Ubuntu, for the packages {', '.join(PACKAGES)}")
    listed = subprocess.run(["dpkg-query", "-Wf${Status}\n", *PACKAGES], capture_output=True, text=True)
    if listed.stdout.count("install ok installed") < len(PACKAGES):
        subprocess.run(["apt-get", "update", "-qq"], check=True)
        install = ["apt-get", "install", "-qqy", "--no-install-recommends", *PACKAGES]
        subprocess.run(install, env=os.environ | {"DEBIAN_FRONTEND": "noninteractive"}, check=True)


def main(arguments):
    if os.geteuid() != 0:
        sys.exit("make node-test needs root, to run containers")
    install_packages()
    installed("node")  # now, because there is no route out afterwards
    images.build_all()
    namespaces = ["--net", "--mount", "--pid", "--uts", "--ipc", "--mount-proc", "--kill-child"]
    # The shell stays as the first process, which collects the containers' orphans. All end with it.
    script = '"$0" -m e2e.node.isolation && "$0" -m pytest -o testpaths=e2e/node "$@"; exit $?'
    sys.stdout.flush()
    os.execvp("unshare", ["unshare", *namespaces, "bash", "-c", script, sys.executable, *arguments])


main(sys.argv[1:])

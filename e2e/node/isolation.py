"""Prepares the namespaces in which the node runs, so that it changes nothing on the machine.

Its network has no route out. Cgroups and kernel settings are read-only, so no resource limit is enforced.
"""

import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

from e2e.harness.tools import CACHE

FOLDER = CACHE / "node-run"  # the last run's state and logs
HOSTNAME = "recur-node"
ADDRESS, POD_NETWORK, SERVICE_NETWORK, BRIDGE = "10.244.0.1", "10.244.0.0/24", "10.96.0.0/16", "pods"
# The kubelet wants to set these. It is shown files that already have its values.
_KUBELET_SETTINGS = {
    "vm/overcommit_memory": 1,
    "vm/panic_on_oom": 0,
    "kernel/panic": 10,
    "kernel/panic_on_oops": 1,
}


def _run(*command):
    return subprocess.run(list(map(str, command)), check=True, stdout=subprocess.PIPE, text=True).stdout


def _protect_the_machine():
    if os.path.ismount("/sys/fs/cgroup/unified"):  # crun refuses a mix of cgroup versions
        _run("umount", "/sys/fs/cgroup/unified")
    for target in _run("findmnt", "--submounts", "--list", "--noheadings", "--output=TARGET", "/sys").split():
        _run("mount", "--options=remount,bind,ro", target)
    for part in ("kernel", "vm", "fs"):
        _run("mount", "--bind", "--read-only", f"/proc/sys/{part}", f"/proc/sys/{part}")
    for name, value in _KUBELET_SETTINGS.items():
        copy = FOLDER / name.replace("/", ".")
        copy.write_text(f"{value}\n")
        _run("mount", "--bind", copy, f"/proc/sys/{name}")
    _run("mount", "--types=tmpfs", "tmpfs", "/run")
    for part in ("lib", "log"):
        (FOLDER / part).mkdir()
        _run("mount", "--bind", FOLDER / part, f"/var/{part}")
    _run("mount", "--make-rshared", "/")  # among this namespace's descendants only


def _make_the_network():
    socket.sethostname(HOSTNAME)
    for command in (
        "link set lo up",
        f"link add {BRIDGE} type bridge",
        f"address add {ADDRESS}/24 dev {BRIDGE}",
        f"link set {BRIDGE} up",
        f"route add {SERVICE_NETWORK} dev {BRIDGE}",
    ):
        _run("ip", *command.split())
    for name in ("ipv4/ip_forward", "bridge/bridge-nf-call-iptables"):  # both belong to this namespace
        Path("/proc/sys/net", name).write_text("1")


if __name__ == "__main__":
    if os.getppid() != 1 or [name for _, name in socket.if_nameindex() if name.startswith(("e", "w"))]:
        sys.exit("This runs only in the namespaces that make node-test creates")
    shutil.rmtree(FOLDER, ignore_errors=True)
    FOLDER.mkdir(parents=True)
    _protect_the_machine()
    _make_the_network()

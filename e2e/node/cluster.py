"""A control plane with a scheduler, and one node: containerd with crun, kubelet, kube-proxy and CoreDNS."""

import json
import subprocess

from e2e.harness.cluster import Cluster
from e2e.harness.process import Process, eventually
from e2e.node import images
from e2e.node.isolation import ADDRESS, BRIDGE, HOSTNAME, POD_NETWORK, SERVICE_NETWORK

_API_SERVICE = "10.96.0.1"
_VOLUMES = 40  # there is no provisioner, and each install takes a new one

_CONTAINERD = """
version = 2
disabled_plugins = ["io.containerd.internal.v1.opt"]  # it would write to the machine's /opt

[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{pause}"
disable_apparmor = true
disable_cgroup = true
restrict_oom_score_adj = true
cni.bin_dir = "/usr/lib/cni"
cni.conf_dir = "{folder}/cni"
containerd.runtimes.runc.runtime_type = "io.containerd.runc.v2"
containerd.runtimes.runc.options.BinaryName = "{folder}/crun"
"""
_COREDNS = """
. {{
    bind {address}
    kubernetes cluster.local {{
        kubeconfig {kubeconfig} local
    }}
}}
invalid example.com {{
    bind {address}
    template ANY ANY {{
        rcode NXDOMAIN
    }}
}}
"""
_KUBELET = {
    "apiVersion": "kubelet.config.k8s.io/v1beta1",
    "kind": "KubeletConfiguration",
    "clusterDNS": [ADDRESS],
    "clusterDomain": "cluster.local",
    "resolvConf": "",
    "authentication": {"anonymous": {"enabled": True}, "webhook": {"enabled": False}},
    "authorization": {"mode": "AlwaysAllow"},
    "volumePluginDir": "/var/lib/volume-plugins",
    # It has no say over cgroups, kernel settings or the disk.
    "featureGates": {"KubeletInUserNamespace": True},
    "cgroupsPerQOS": False,
    "enforceNodeAllocatable": [],
    "failSwapOn": False,
    "localStorageCapacityIsolation": False,
    "evictionHard": {"nodefs.available": "0%"},
    "imageGCHighThresholdPercent": 100,
}


class NodeCluster(Cluster):
    """It has no CRDs, and a default StorageClass of local volumes."""

    host = ADDRESS
    other_names = _API_SERVICE, "kubernetes.default.svc"
    service_network = SERVICE_NETWORK

    def __init__(self, folder):
        flags = ["--endpoint-reconciler-type=lease", "--kubelet-preferred-address-types=InternalIP"]
        super().__init__(folder, crds=False, controllers=False, flags=flags)

    def _start(self, crds, controllers):
        super()._start(crds, controllers)
        self._start_containerd()
        kubeconfig, alone = f"--kubeconfig={self.kubeconfig}", ["--leader-elect=false", "--secure-port=0"]
        self._run(
            "kube-controller-manager",
            kubeconfig,
            *alone,
            f"--root-ca-file={self.folder}/ca.pem",
            f"--service-account-private-key-file={self.folder}/server.key",
            "--flex-volume-plugin-dir=/var/lib/volume-plugins",
        )
        self._run("kube-scheduler", kubeconfig, *alone)
        config = self._write("kubelet.json", json.dumps(_KUBELET))
        kubelet = self._run("kubelet", kubeconfig, f"--config={config}", f"--node-ip={ADDRESS}")
        untouched = "--conntrack-max-per-core=0", "--oom-score-adj=0"
        self._run("kube-proxy", kubeconfig, f"--cluster-cidr={POD_NETWORK}", *untouched)
        config = self._write("Corefile", _COREDNS.format(address=ADDRESS, kubeconfig=self.kubeconfig))
        self._run("coredns", "-conf", config)
        self._add_volumes()
        kubelet.until(lambda: " Ready " in self.kubectl("get", "nodes").stdout)
        eventually(lambda: self.api.get("/api/v1/namespaces/default/serviceaccounts/default").is_success)

    def _write(self, name, text):
        file = self.folder / name
        file.parent.mkdir(exist_ok=True)
        file.write_text(text)
        return file

    def _start_containerd(self):
        self._write("crun", '#!/bin/sh\nexec crun --cgroup-manager=disabled "$@"\n').chmod(0o755)
        bridge = {"type": "bridge", "bridge": BRIDGE, "isDefaultGateway": True, "hairpinMode": True}
        bridge["ipam"] = {"type": "host-local", "subnet": POD_NETWORK}
        network = {"cniVersion": "1.0.0", "name": "pods", "plugins": [bridge]}
        self._write("cni/pods.conflist", json.dumps(network))
        config = self._write("containerd.toml", _CONTAINERD.format(pause=images.PAUSE, folder=self.folder))
        containerd = Process(["containerd", f"--config={config}"], self.folder / "containerd.log").start()
        self.processes.append(containerd)
        containerd.until(lambda: _ctr("list"), ignore=subprocess.CalledProcessError)
        for image, (first, *others) in images.NAMES.items():
            _ctr("import", images.archive(image))
            if others:
                _ctr("tag", first, *others)

    def _add_volumes(self):
        default = {"storageclass.kubernetes.io/is-default-class": "true"}
        storage_class = {
            "metadata": {"name": "local", "annotations": default},
            "provisioner": "kubernetes.io/no-provisioner",
            "allowVolumeExpansion": True,
        }
        self.api.post("/apis/storage.k8s.io/v1/storageclasses", json=storage_class).raise_for_status()
        here = {"key": "kubernetes.io/hostname", "operator": "In", "values": [HOSTNAME]}
        for number in range(_VOLUMES):
            folder = self.folder / "volumes" / str(number)
            folder.mkdir(parents=True)
            spec = {
                "storageClassName": "local",
                "accessModes": ["ReadWriteOnce"],
                "capacity": {"storage": "64Gi"},
                "local": {"path": str(folder)},
                "nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [here]}]}},
            }
            volume = {"metadata": {"name": f"local-{number}"}, "spec": spec}
            self.api.post("/api/v1/persistentvolumes", json=volume).raise_for_status()


def _ctr(*arguments):
    return subprocess.run(
        ["ctr", "--namespace=k8s.io", "images", *arguments], check=True, capture_output=True
    )

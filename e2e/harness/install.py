"""One install of Recur: its rights, its settings, its database and its replicas."""

from e2e.harness.chart import EXTERNAL_MONGODB, apply, chart_variables, render
from e2e.harness.operator import Operator

_RIGHTS = "ServiceAccount", "Role", "RoleBinding", "ClusterRole", "ClusterRoleBinding", "FlowSchema"


class Install:
    """Serves the jobs that `selector` matches, in `namespaces` or everywhere.

    Its ServiceAccount, rights and environment are the chart's. `settings` override RECUR_* variables,
    without the prefix, in lower case. `values` are further values for the chart, other than settings.
    """

    def __init__(self, cluster, mongo, name, namespaces=(), selector="", values=None, **settings):
        self.cluster, self.name = cluster, name
        self.namespace = f"recur-{name}"
        self.database = mongo.client[f"recur-{name}"]
        self.replicas = []
        shared = settings.pop("shared_namespaces", "").replace(",", " ").split()
        for namespace in (self.namespace, *namespaces, *shared):
            cluster.create_namespace(namespace)
        uri, own = mongo.uri(self.database.name), dict(EXTERNAL_MONGODB)
        own["crds"] = {"install": False}
        own["settings"] = {
            "namespaces": list(namespaces),
            "sharedNamespaces": shared,
            "labelSelector": selector,
            "instance": settings.pop("instance", ""),
            "allowNetworks": ["127.0.0.1/32"],
        }
        self.manifests = render(own | (values or {}), namespace=self.namespace)
        for manifest in self.manifests.of(*_RIGHTS):
            apply(cluster, manifest)
        self.token = cluster.service_account_token(self.namespace, "recur")
        kubeconfig = cluster.write_kubeconfig(self.namespace, self.token, self.namespace)
        self.env = chart_variables(self.manifests.one("Deployment"))
        self.env |= {"KUBECONFIG": kubeconfig, "RECUR_MONGODB_URI": uri} | _variables(settings)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for replica in self.replicas:
            replica.stop()

    def replica(self, env=None, command=None, **settings):
        """Starts a replica, without waiting for it."""
        env = self.env | _variables(settings) | (env or {})
        self.replicas.append(Operator(self.cluster.folder, env, *([command] if command else [])).start())
        return self.replicas[-1]

    def start(self, **options):
        """Starts a replica and waits until it is ready."""
        return self.replica(**options).ready()

    def leader(self):
        return next((replica for replica in self.replicas if replica.leading()), None)


def _variables(settings):
    return {f"RECUR_{name.upper()}": value for name, value in settings.items()}

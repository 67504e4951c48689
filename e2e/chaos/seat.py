"""A place for one replica, with its own ways to MongoDB and to the API server."""

import json
import secrets
import signal
import sys

from e2e.chaos.proxy import Proxy
from e2e.harness.tools import ROOT


class Seat:
    def __init__(self, install, mongo, remove=(), **env):
        self.install, cluster = install, install.cluster
        self.to_mongodb, self.to_api = Proxy(*mongo.ports), Proxy(cluster.port)
        name = f"seat-{secrets.token_hex(3)}"
        self._orders = cluster.folder / f"{name}.json"
        port = self.to_api.ports[cluster.port]
        self._env = env | {
            "KUBECONFIG": cluster.write_kubeconfig(name, install.token, install.namespace, port),
            "PYTHONPATH": ROOT,
            "CHAOS_ORDERS": self._orders,
            "CHAOS_PORTS": json.dumps(self.to_mongodb.ports),
            "CHAOS_REMOVE": " ".join(remove),
        }
        self.replica = None

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.replica.stop()
        self.to_mongodb.close()
        self.to_api.close()

    def start(self):
        self.replica = self.install.start(env=self._env, command=[sys.executable, "-m", "e2e.chaos.launch"])
        return self

    def order(self, **orders):
        """`clock`, `crash`, `deaf`, `delay`, `fail` or `hang`: see `launch`."""
        self._orders.write_text(json.dumps(orders))
        self.replica.send(signal.SIGUSR1)

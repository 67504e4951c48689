"""mongod on loopback: standalone, or a replica set of any size."""

from pathlib import Path

import pymongo
from pymongo.errors import PyMongoError

from e2e.harness.process import Process, eventually, free_port
from e2e.harness.tools import tool


class Mongo:
    """`members=0` is a standalone server."""

    def __init__(self, folder, members=1, version=8):
        self.replicated = members > 0
        self.ports = [free_port() for _ in range(max(members, 1))]
        self.nodes = []
        for port in self.ports:
            data = Path(folder) / f"mongod-{port}"
            data.mkdir(parents=True)
            command = [tool("mongod", version), "--dbpath", data, "--port", port, "--bind_ip", "127.0.0.1"]
            command += ["--nounixsocket", "--wiredTigerCacheSizeGB=1", "--setParameter=enableTestCommands=1"]
            command += ["--setParameter=minSnapshotHistoryWindowInSeconds=5"]  # as the chart does
            command += ["--replSet=recur", "--oplogSize=1024"] if self.replicated else []
            self.nodes.append(Process(command, data.with_suffix(".log")))

    def __enter__(self):
        try:
            self.start()
            if self.replicated:
                members = [{"_id": i, "host": f"127.0.0.1:{port}"} for i, port in enumerate(self.ports)]
                settings = {"electionTimeoutMillis": 4000, "heartbeatIntervalMillis": 500}
                with self.direct(self.ports[0]) as first:
                    first.admin.command(
                        "replSetInitiate", {"_id": "recur", "members": members, "settings": settings}
                    )
            self.client = pymongo.MongoClient(self.uri("admin"), tz_aware=True, w="majority")
            eventually(lambda: self.client.admin.command("hello")["isWritablePrimary"], ignore=PyMongoError)
        except BaseException:
            self.stop()
            raise
        return self

    def __exit__(self, *_):
        self.client.close()
        self.stop()

    def start(self):
        for node in self.nodes:
            node.start()
        for node, port in zip(self.nodes, self.ports, strict=True):
            with self.direct(port) as client:
                node.until(lambda client=client: client.admin.command("ping"), ignore=PyMongoError)

    def stop(self):
        for node in self.nodes:
            node.stop()

    def direct(self, port):
        return pymongo.MongoClient("127.0.0.1", port, directConnection=True, serverSelectionTimeoutMS=1000)

    def uri(self, database):
        hosts = ",".join(f"127.0.0.1:{port}" for port in self.ports)
        return f"mongodb://{hosts}/{database}" + ("?replicaSet=recur" if self.replicated else "")

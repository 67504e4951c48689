"""Where a namespace's Services are."""

from typing import NamedTuple

from recur.cache import Cache
from recur.kube.client import Kube, Object, path


class Service(NamedTuple):
    """The addresses of a Service, or the name that it stands for."""

    addresses: tuple[str, ...]
    external_name: str | None


def read_services(services: list[Object], slices: list[Object]) -> dict[str, Service]:
    """Returns the Services by name. A headless one has the addresses of its ready endpoints."""
    endpoints: dict[str, list[str]] = {}
    for found in slices:
        if found["addressType"] != "FQDN":
            ready = [
                e for e in found.get("endpoints") or () if e.get("conditions", {}).get("ready") is not False
            ]
            owner = found["metadata"]["labels"].get("kubernetes.io/service-name", "")
            endpoints.setdefault(owner, []).extend(endpoint["addresses"][0] for endpoint in ready)
    table = {}
    for service in services:
        name, spec = service["metadata"]["name"], service["spec"]
        addresses = endpoints.get(name, ()) if _headless(service) else spec.get("clusterIPs", ())
        table[name] = Service(
            tuple(addresses), spec["externalName"] if spec["type"] == "ExternalName" else None
        )
    return table


def service_cache(kube: Kube) -> Cache[str, dict[str, Service]]:
    async def fetch(namespace: str) -> dict[str, Service]:
        services, slices = await kube.list(path("v1", "services", namespace)), []
        if any(map(_headless, services)):
            collection = path("discovery.k8s.io/v1", "endpointslices", namespace)
            slices = await kube.list(collection, "kubernetes.io/service-name")
        return read_services(services, slices)

    return Cache(fetch, 10)


def _headless(service: Object) -> bool:
    return bool(service["spec"].get("clusterIP") == "None")

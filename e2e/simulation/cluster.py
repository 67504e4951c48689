"""A stand-in for the API server. It passes `e2e/test_cluster_contract.py`, as the real one does."""

import hashlib
from collections import defaultdict

import msgspec

from recur import api
from recur.api.values import stamp
from recur.kube.client import JSON_PATCH, ApiError

_WITH_STATUS = api.PLURAL, api.QUEUE_PLURAL, api.REQUEST_PLURAL


def selects(selector, found):
    """For a selector of one `key=value` or `key!=value`, or none."""
    key, _, value = selector.partition("=")
    labels = found["metadata"].get("labels", {})
    return not selector or (labels.get(key.rstrip("!")) == value) != key.endswith("!")


class ApiServer:
    """Namespaced objects with versions, generations and a status subresource. None is changed in place."""

    def __init__(self, now):
        self._now, self.version = now, 0
        self.objects = defaultdict(dict)  # by plural, then by namespace and name
        self.watchers = []  # each is called with the plural, and the object before and after

    def request(self, method, path, body=None, params=None, content_type=None):
        namespace, plural, name, status = [*path.partition("/namespaces/")[2].split("/"), None, None][:4]
        body, objects = msgspec.json.decode(msgspec.json.encode(body)), self.objects[plural]
        if method == "POST":
            return self._create(plural, namespace, body)
        if name is None:
            wanted = (params or {}).get("fieldSelector", "").removeprefix("metadata.name=")
            named = [
                found for key, found in objects.items() if key[0] == namespace and wanted in ("", key[1])
            ]
            return {
                "items": [found for found in named if selects((params or {}).get("labelSelector", ""), found)]
            }
        old = objects.get((namespace, name))
        if old is None:
            raise ApiError(404, "not found")
        if method == "GET":
            return old
        if method == "DELETE":
            _check_version(old, (body or {}).get("preconditions", {}))
            self._store(plural, (namespace, name), old, None)
            return old
        new = (
            body
            if method == "PUT"
            else _json_patch(old, body)
            if content_type == JSON_PATCH
            else _merge(old, body)
        )
        _check_version(old, new["metadata"])
        new = (
            old | {"status": new["status"]} if status else new | {k: old[k] for k in old.keys() & {"status"}}
        )
        if plural in api.PLURALS.values() and new["spec"] != old["spec"]:
            edit = {"time": stamp(int(self._now())), "fieldsV1": {"f:spec": {}}}
            new["metadata"] = new["metadata"] | {
                "generation": old["metadata"]["generation"] + 1,
                "managedFields": [edit],
            }
        return self._store(plural, (namespace, name), old, new)

    def _create(self, plural, namespace, body):
        key = namespace, body["metadata"]["name"]
        if key in self.objects[plural]:
            raise ApiError(409, "already exists", reason="AlreadyExists")
        uid = hashlib.md5(str(self.version).encode()).hexdigest()
        made = {
            "namespace": namespace,
            "uid": uid,
            "generation": 1,
            "creationTimestamp": stamp(int(self._now())),
        }
        status = {"status": {"observedGeneration": -1}} if plural in _WITH_STATUS else {}
        return self._store(plural, key, None, body | status | {"metadata": body["metadata"] | made})

    def _store(self, plural, key, old, new):
        if new == old:
            return old
        self.version += 1
        if new is None:
            del self.objects[plural][key]
            old = old | {"metadata": old["metadata"] | {"resourceVersion": str(self.version)}}
        else:
            metadata = new["metadata"] | {"resourceVersion": str(self.version)}
            new = self.objects[plural][key] = new | {"metadata": metadata}
        for watcher in self.watchers:
            watcher(plural, old, new)
        return new


def _check_version(old, given):
    if given.get("resourceVersion") not in (None, old["metadata"]["resourceVersion"]):
        raise ApiError(409, "the object has been modified")


def _merge(old, patch):
    if not isinstance(patch, dict):
        return patch
    old = old if isinstance(old, dict) else {}
    merged = old | {key: _merge(old.get(key), value) for key, value in patch.items()}
    return {key: value for key, value in merged.items() if value is not None}


def _json_patch(found, operations):
    """`test`, `add` and `remove`, one or two levels deep."""
    for operation in operations:
        top, _, field = operation["path"][1:].partition("/")
        value = operation["value"]
        if operation["op"] == "add":
            found = found | {top: found[top] | {field: value} if field else value}
        elif operation["op"] == "remove":
            found = _merge(found, {top: {field: None}})
        elif found[top].get(field) != value:
            raise ApiError(422, "a test of the patch failed")
    return found

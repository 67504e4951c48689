"""What an edit does to the objects that runs have already created."""

from recur.actions.manifests import resource_manifest
from recur.actions.variables import NAMES
from recur.job import unread_job, with_calendars, with_spec
from recur.model import Run
from recur.service.edit.objects import patched
from recur.service.jobs import read_job


def test_a_patch_expands_each_variable_as_the_run_did():
    data = {name.lower(): f"$({name})" for name in NAMES}
    template = {"apiVersion": "v1", "kind": "ConfigMap", "data": data}
    spec = {"schedule": "@daily", "timeZone": "Asia/Tokyo", "resource": {"template": template}}
    metadata = {"name": "task", "namespace": "shop", "uid": "1", "generation": 1}
    manifest = {"metadata": metadata | {"creationTimestamp": "2027-01-01T00:00:00Z"}, "spec": spec}
    job = with_calendars(with_spec(unread_job(manifest), spec), {}, 0)
    made = resource_manifest(job, template, Run(1_800_025_200, 0, last_success=1_799_938_800))
    assert len(set(made["data"].values())) == len(NAMES)
    assert patched(read_job(manifest, "shop", None), made | {"data": {}}, {"spec": spec}) == made

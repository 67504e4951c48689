"""The series of single jobs, read back by Prometheus's own parser."""

from prometheus_client.parser import text_string_to_metric_families

from recur import metrics
from recur.model import Health, State
from recur.scheduler.snapshot import Snapshot
from recur.status.gauges import Gauges


def test_a_jobs_series_have_the_declared_labels_and_a_reason_stays_text():
    reason = 'a "b"\\n\n} 1'
    state = State("u", "shop", "report", last_success=1_800_000_000.5, health=Health("Failed", reason, ""))
    gauges = Gauges({"u": Snapshot(state, "", True, None, (), False, False, False)}, most=10)
    gauges.count_all()
    text = b"".join(family for family in gauges.families() if isinstance(family, bytes)).decode()
    found = {s.name: (s.labels, s.value) for f in text_string_to_metric_families(text) for s in f.samples}
    job = {"job_namespace": "shop", "name": "report"}
    assert found == {
        "recur_job_last_success_timestamp_seconds": (job, 1_800_000_000.5),
        "recur_job_healthy": (job, 0),
        "recur_job_paused": (job, 0),
        "recur_job_ready": (job, 1),
        "recur_job_info": (job | {"phase": "Active", "reason": reason}, 1),
    }
    assert list(found["recur_job_info"][0]) == metrics.JOB_INFO[2]

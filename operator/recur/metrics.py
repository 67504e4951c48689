"""Every metric that the operator exports. Only the leader reports on the fleet, so sums never double."""

from collections.abc import Container

from prometheus_client import Counter, Gauge, Histogram, disable_created_metrics

disable_created_metrics()  # type: ignore[no-untyped-call]

ATTEMPTS = Counter("recur_attempts", "Attempts that ended.", ["job_namespace", "outcome"])
SKIPS = Counter("recur_skips", "Occurrences that did not run.", ["job_namespace", "reason"])
REQUESTS = Counter("recur_run_requests", "RunRequests that finished.", ["job_namespace", "phase"])
HISTORY_EVICTED = Counter(
    "recur_history_evicted", "Records that history gave up before their retention ended.", ["job_namespace"]
)
LATENESS = Histogram(
    "recur_lateness_seconds",
    "From when an attempt was due to when it started.",
    buckets=(0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300, 1800),
)
DURATION = Histogram(
    "recur_attempt_duration_seconds",
    "How long attempts took.",
    ["action"],
    buckets=(0.01, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300, 900, 3600, 14400),
)
BACKLOG = Gauge("recur_backlog", "Runs that are due and wait for room to start.")
BACKLOG_AGE = Gauge("recur_backlog_oldest_seconds", "How long the oldest of them has waited.")
SLOWED = Gauge("recur_slowed_runs", "Runs that are held back because their destination has answered 429.")
IN_FLIGHT = Gauge("recur_in_flight", "Attempts that this replica has under way.")
LEADER = Gauge("recur_leader", "1 on the replica that fires jobs.")
SUSPENDED = Gauge("recur_suspend_all", "1 if RECUR_SUSPEND_ALL is set.")
SERVED_ELSEWHERE = Gauge("recur_jobs_served_elsewhere", "Jobs that this install selects and another serves.")
MIRROR_LAG = Gauge("recur_mirror_lag_seconds", "The age of the oldest edit that MongoDB does not have yet.")
STATUS_LAG = Gauge("recur_status_lag_seconds", "The age of the oldest change that status does not show yet.")
MONGODB_UP = Gauge("recur_mongodb_up", "1 while this replica's heartbeats reach MongoDB.")
MONGODB_ERRORS = Counter("recur_mongodb_errors", "MongoDB calls that failed.")
CLOCK_SKEW = Gauge(
    "recur_clock_skew_seconds", "From this clock to MongoDB's or the API server's, the nearer."
)

# Gauges that the leader collects from its jobs at each scrape.
JOBS = ("recur_jobs", "Jobs by phase.", ["job_namespace", "phase"])
UNHEALTHY_JOBS = ("recur_unhealthy_jobs", "Jobs whose Healthy condition is False.", ["job_namespace"])
OPEN_REQUESTS = ("recur_open_run_requests", "RunRequests that have not finished.", ["job_namespace"])
_QUEUE = ["job_namespace", "queue"]
QUEUE_WAITING = ("recur_queue_waiting", "Runs that wait for their turn in the RunQueue.", _QUEUE)
QUEUE_RUNNING = ("recur_queue_running", "Attempts that are open in the RunQueue.", _QUEUE)
QUEUE_WAIT = ("recur_queue_oldest_seconds", "How long the oldest run in the RunQueue has waited.", _QUEUE)
_JOB = ["job_namespace", "name"]
JOB_NEXT_RUN = ("recur_job_next_run_timestamp_seconds", "When an active job's next run is due.", _JOB)
JOB_LAST_SUCCESS = ("recur_job_last_success_timestamp_seconds", "When the job last succeeded.", _JOB)
JOB_HEALTHY = ("recur_job_healthy", "0 if the job's Healthy condition is False, else 1.", _JOB)
JOB_PAUSED = ("recur_job_paused", "1 if failures have paused the job.", _JOB)
JOB_READY = (
    "recur_job_ready",
    "0 if the job's spec is invalid or a calendar or queue is missing, else 1.",
    _JOB,
)
JOB_INFO = ("recur_job_info", "The job's phase, and why it is unwell if it is.", [*_JOB, "phase", "reason"])


def forget_namespaces(served: Container[str], absent_before: Container[str]) -> set[str]:
    """Removes the series of namespaces that have no job now, and had none at the last call.

    Returns those that have none now. The wait lets Prometheus scrape their last counts.
    """
    absent = set()
    for counter in (ATTEMPTS, SKIPS, REQUESTS, HISTORY_EVICTED):
        labelled = {
            sample.labels["job_namespace"] for family in counter.collect() for sample in family.samples
        }
        for namespace in labelled:
            if namespace in served:
                continue
            absent.add(namespace)
            if namespace in absent_before:
                counter.remove_by_labels({"job_namespace": namespace})
    return absent

# A Prometheus rule file for targets with job="recur". The chart narrows that selector to its release.
# Each alert has an entry in docs/monitor.md.
groups:
  # Only the leader reports on jobs. last_over_time keeps an alert standing while the leader changes.
  - name: recur.jobs
    rules:
      - alert: RecurJobPaused
        expr: |
          max by (namespace, job, job_namespace, name) (last_over_time(recur_job_paused{job="recur"}[2m])) == 1
        for: 5m # longer than the first pauses, which end by themselves
        labels: {severity: warning}
        annotations:
          summary: A job is paused after too many failures.
          description: >-
            {{ $labels.job_namespace }}/{{ $labels.name }} starts no new run until its pause ends.
            See: kubectl recur history -n {{ $labels.job_namespace }} {{ $labels.name }}

      - alert: RecurJobFailing
        # The reason is looked up in the description: as a label, each change of it would restart `for`.
        expr: |
          min by (namespace, job, job_namespace, name) (last_over_time(recur_job_healthy{job="recur"}[2m])) == 0
          unless on (namespace, job, job_namespace, name)
          last_over_time(recur_job_info{job="recur", phase=~"Suspended|Invalid"}[2m])
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A job fails, loses occurrences or is stuck.
          description: >-
            {{ $labels.job_namespace }}/{{ $labels.name }} is failing
            {{- with printf `recur_job_info{job="recur", job_namespace=%q, name=%q}` $labels.job_namespace $labels.name | query }}
            ({{ first . | label "reason" }}){{ end }}.
            See: kubectl recur history -n {{ $labels.job_namespace }} {{ $labels.name }}

      - alert: RecurJobOverdue
        # Measured at the scrape, so that a job that runs more often than Prometheus scrapes is not late.
        # The worst of two minutes, because the wait starts again when a newer occurrence replaces the run.
        expr: |
          max by (namespace, job, job_namespace, name) (max_over_time((
            timestamp(recur_job_next_run_timestamp_seconds{job="recur"})
            - recur_job_next_run_timestamp_seconds{job="recur"}
          )[2m:])) > 10
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A job's run is due and has not started.
          description: "{{ $labels.job_namespace }}/{{ $labels.name }} is {{ $value | humanizeDuration }} late."

      - alert: RecurJobInvalid
        expr: |
          min by (namespace, job, job_namespace, name) (last_over_time(recur_job_ready{job="recur"}[2m])) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A job does not run, because its spec is invalid or its calendar or queue is unavailable.
          description: >-
            {{ $labels.job_namespace }}/{{ $labels.name }} is not Ready.
            See: kubectl describe rj -n {{ $labels.job_namespace }} {{ $labels.name }}

  - name: recur.operator
    rules:
      - alert: RecurNoLeader
        expr: |
          max by (namespace, job) (recur_leader{job="recur"}) == 0 or absent(recur_leader{job="recur"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No replica of Recur leads, so nothing fires.
          description: No replica of {{ $labels.job }} holds the Lease, or none can be scraped.

      - alert: RecurBacklogGrowing
        # Not by age: the run of a frequent job is replaced by the next before it grows old.
        expr: |
          max by (namespace, job) (recur_backlog{job="recur"}) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Runs fall due faster than they can start.
          description: The queue of due runs does not empty, and now holds {{ $value }}.

      - alert: RecurMongoDBDown
        expr: |
          max by (namespace, job) (recur_mongodb_up{job="recur"}) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Recur cannot write to MongoDB, so nothing fires.
          description: No replica of {{ $labels.job }} gets a heartbeat through to MongoDB.

      - alert: RecurMongoDBErrors
        expr: |
          sum by (namespace, job) (rate(recur_mongodb_errors_total{job="recur"}[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Calls to MongoDB keep failing.
          description: "{{ $value | humanize }} calls a second from {{ $labels.job }} fail."

      - alert: RecurHistoryEvicted
        expr: |
          sum by (namespace, job, job_namespace) (rate(recur_history_evicted_total{job="recur"}[15m])) > 0
        for: 5m
        labels: {severity: info}
        annotations:
          summary: History is full, and loses records before their retention ends.
          description: The namespace {{ $labels.job_namespace }} is losing its oldest records.

      - alert: RecurClockSkew
        expr: |
          max by (namespace, job, instance, pod) (abs(recur_clock_skew_seconds{job="recur"})) > 5
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: A replica's clock is wrong, so it cannot lead.
          description: The clock of {{ or $labels.pod $labels.instance }} is {{ $value | humanizeDuration }} off.

      - alert: RecurAllSuspended
        expr: |
          max by (namespace, job) (recur_suspend_all{job="recur"}) == 1
        for: 60m
        labels: {severity: info}
        annotations:
          summary: Every job is held.
          description: "{{ $labels.job }} has had RECUR_SUSPEND_ALL set for over an hour."

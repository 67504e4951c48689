"""Compares what arrived, what was created, what history says and what the specs asked for. Pure."""

import itertools
import math
from collections import defaultdict
from functools import partial

from e2e.chaos.check_queues import check_queue
from e2e.chaos.check_requests import check_requests
from e2e.chaos.evidence import Sent
from recur.api.values import instant
from recur.model import run_id
from recur.policy.draft import MAX_SKEW
from recur.timing import Schedule
from recur.validation import parse_calendar, parse_spec

EDIT_MARGIN = 1.1  # the cluster dates an edit to the second
STALE_VIEW = 8  # a replica that is cut off from the API server goes on for this long at most
UNSETTLED = 10  # how long before a fault an attempt may have started and still be caught by it
TAKEOVER = 20  # seconds after which a dead replica's claim has been taken over, while later runs go on
LONGEST_RESTART = 120  # requests here take 3 s at most, so a drain that runs out of time is stuck
_PAUSE = "Deferred", "Paused"  # the record of a pause's beginning, which accounts for no occurrence


def check(evidence):
    """The violations, as (kind, description)."""
    by_path, by_series, records = defaultdict(list), defaultdict(list), defaultdict(list)
    for a in evidence.arrivals:
        attempt = int(a.headers["Recur-Attempt"])
        by_path[a.path].append(Sent(a.run_id, attempt, int(instant(a.scheduled)), a.at, a.ended or a.at))
    for identity, series, scheduled, seen, ended in evidence.objects.values():
        by_series[series].append(Sent(identity, 1, int(instant(scheduled)), seen, ended))
    for record in evidence.records:
        records[record["uid"]].append(record)

    slow = [f for f in evidence.faults if f.name == "terminate" and f.end - f.start > LONGEST_RESTART]
    found, exclusive = [("stalled", f"{fault} never drained") for fault in slow], defaultdict(list)
    calendars = {life.namespace: life.calendar for life in evidence.lives}
    calendars = {namespace: parse_calendar(spec) for namespace, spec in calendars.items()}
    queued = defaultdict(list)
    for life in evidence.lives:
        job = _Job(
            life,
            sorted(by_path[life.path] + by_series[life.uid], key=lambda s: s.at),
            records[life.uid],
            evidence,
            calendars[life.namespace],
        )
        checks = job.timing(), job.losses(), job.repeats(), job.counters(), job.requests(), job.endings()
        for kind, problem in itertools.chain(*checks):
            found.append((kind, f"{life.namespace}/{life.name} ({life.uid}): {problem}"))
        if "queue" in life.spec:
            queued[life.namespace, life.spec["queue"]].append(job)
        if "concurrencyKey" in life.spec or (
            life.spec["concurrencyPolicy"] != "Allow" and "resource" not in life.spec
        ):
            group = life.namespace, life.spec.get("concurrencyKey", life.uid)
            exclusive[group] += [job.until_cut_off(sent) for sent in job.sent if not job.in_doubt(sent)]
    for group, sent in exclusive.items():
        for before, after in itertools.pairwise(sorted(sent, key=lambda s: s.at)):
            if after.at < before.ended:
                found.append(("overlap", f"{group}: {after} began before {before} ended"))
    for name, jobs in queued.items():
        found += [
            (kind, f"{name}: {text}") for kind, text in check_queue(evidence.queues[name], jobs, evidence)
        ]
    return found + list(check_requests(evidence, partial(_lost_state_between, evidence)))


def _lost_state_between(evidence, start, end):
    return any(f.loses_state and f.start - UNSETTLED <= end and start <= f.end for f in evidence.faults)


class _Job:
    def __init__(self, life, sent, records, evidence, calendar):
        self.life, self.sent, self.records, self.evidence = life, sent, records, evidence
        self.schedules = {id(span): _schedule(life, span, calendar) for span in life.spans}
        self.asked = {  # a clock that is behind dates a manual run earlier
            run_id(life.uid, at, ask.text): ask
            for ask in (*life.asks, *(request.ask for request in life.requests))
            for at in range(ask.first - (0 if ask.ranged else MAX_SKEW), ask.last + 1)
        }
        self.retried = defaultdict(list)  # when each run's retries were asked for
        for request in life.requests:
            if "retry" in request.spec:
                self.retried[request.spec["retry"]].append(request.created)
        self.scheduled = [each for each in sent if each.run_id not in self.asked]
        self.ever_lost_state = self._lost_state_between(life.spans[0].asked, math.inf)
        self.outcomes = {
            (r["runId"], r["attempt"]): r for r in records if "attempt" in r and "count" not in r
        }
        # Not from `outcomes`: a restore can bring an attempt back, and it then gets a second record.
        self.cut_off = {
            (r["runId"], r["attempt"]): r["completionTime"].timestamp()
            for r in sorted(records, key=lambda r: -r["sequence"])
            if "attempt" in r and r["reason"] in ("Replaced", "Deleted", "Cancelled")
        }
        self.unanswered = {
            key
            for key, r in self.outcomes.items()
            if r["outcome"] == "Interrupted" or r["reason"] == "Timeout"
        }

    def _fault(self, at, quality):
        return any(getattr(f, quality) and f.start - UNSETTLED <= at <= f.end for f in self.evidence.faults)

    def _lost_state_between(self, start, end):
        return _lost_state_between(self.evidence, start, end)

    def _is_retry(self, before, after):
        """Whether a request may have had the run tried again between two of its sends."""
        return any(at <= after.at for at in self.retried.get(after.run_id, ())) and (
            self.outcomes.get((before.run_id, before.attempt), {}).get("retriedBy")
            != self.outcomes.get((after.run_id, after.attempt), {}).get("retriedBy")
            or self._lost_state_between(before.at, after.at + 70)
        )

    def in_doubt(self, sent):
        """Its sender died, froze or lost the database, so nobody could know when it ended."""
        key = sent.run_id, sent.attempt
        return (key in self.unanswered and self._fault(sent.at, "may_repeat")) or self._fault(
            sent.at, "loses_state"
        )

    def until_cut_off(self, sent):
        """A replaced request ends when its connection is closed, which a busy receiver notices later.

        Polled work ends, for its key, when its job is deleted.
        """
        return sent._replace(ended=min(sent.ended, self.cut_off.get((sent.run_id, sent.attempt), math.inf)))

    def _in_force(self):
        """Each span in which the job could run, and the one that ended it."""
        return [(span, after) for span, after in itertools.pairwise(self.life.spans) if not span.suspended]

    def timing(self):
        deadline = self.life.spec.get("startingDeadlineSeconds", math.inf)
        for sent in self.sent:
            if sent.at < sent.scheduled:
                yield "early", f"{sent}"
        for sent in self.scheduled:
            if sent.run_id != run_id(self.life.uid, sent.scheduled, None):
                yield "identity", f"{sent} has another run's id"
            dues = [
                schedule.due(sent.scheduled)
                for span, after in self._in_force()
                if span.asked - EDIT_MARGIN < sent.scheduled < after.known + STALE_VIEW
                and (schedule := self.schedules[id(span)]).count(sent.scheduled - 1, sent.scheduled)
            ]
            if not dues:
                yield "unasked", f"{sent} is no occurrence of a spec in force"
            elif len(self.life.spans) == 2 and sent.at < dues[0]:  # a new timing may have no jitter
                yield "early", f"{sent} came before its jitter had passed"
            elif (
                sent.attempt == 1
                and sent.run_id not in self.retried
                and sent.at > max(dues) + deadline + MAX_SKEW
            ):
                yield "late", f"{sent} came after its deadline"
        if len({s.run_id for s in self.scheduled}) > self.life.spec.get("maxRuns", math.inf):
            yield from () if self.ever_lost_state else [("unasked", "it ran more often than maxRuns")]

    def _series_end(self):
        """The last occurrence that maxRuns let start."""
        started = {sent.scheduled for sent in self.scheduled}
        started |= {_second(r) for r in self.outcomes.values() if r["trigger"] == "Schedule"}
        most = self.life.spec.get("maxRuns", math.inf)
        reached = len(started) >= most or (
            self.ever_lost_state and any(s.get("seriesRunCount", 0) >= most for s in self.life.statuses)
        )
        return max(started, default=0) if reached else math.inf

    def losses(self):
        arrived = {sent.run_id for sent in self.sent}
        accounted = {sent.scheduled for sent in self.scheduled}
        for record in self.records:
            if (
                record["outcome"] == "Succeeded"
                and "http" in self.life.spec
                and record["runId"] not in arrived
            ):
                yield "lost", f"{record['_id']} succeeded, but nothing arrived"
            if record["outcome"] == "StateLost":
                if not any(
                    f.loses_state and f.start <= record["sequence"] / 1e6 for f in self.evidence.faults
                ):
                    yield "lost", f"{record['_id']} tells of a loss of state, and there was none"
            elif record["trigger"] == "Schedule" and (record["outcome"], record["reason"]) != _PAUSE:
                last = record.get("lastScheduledTime", record["scheduledTime"])
                accounted.update(range(_second(record), int(last.timestamp()) + 1))
        series_end = self._series_end()
        noted = [r["completionTime"].timestamp() for r in self.records if r["outcome"] == "StateLost"]
        for span, after in self._in_force():
            # A deletion has no date, so it counts from when a leader sees it, by a clock that may be behind.
            stepped = any(
                f.name == "clock_step" and f.start <= after.known <= f.end for f in self.evidence.faults
            )
            behind = MAX_SKEW if stepped and after is self.life.spans[-1] else 0
            until = min(int(after.asked - EDIT_MARGIN - behind) - 1, series_end)
            for due in _occurrences(self.schedules[id(span)], span.known + EDIT_MARGIN, until):
                if due not in accounted and not self._in_gap(due, noted):
                    yield "lost", f"nothing ran for {due}, and no record says why"

    def _in_gap(self, due, noted):
        """Whether a loss of state took its record, or its turn: then a StateLost record must follow it."""
        deleted = self.life.spans[-1].known
        for fault in self.evidence.faults:
            if fault.loses_state and due <= fault.end and self._could_be_pending(due, fault):
                return any(at >= fault.start for at in noted) or deleted <= fault.end
        return False

    def _could_be_pending(self, due, fault):
        """Its claim may have waited for a takeover, or nothing later was dealt with well before the fault."""
        if self._fault(due, "may_repeat") and fault.start < due + TAKEOVER:
            return True
        return not any(s.scheduled > due and s.at < fault.start - UNSETTLED for s in self.scheduled)

    def repeats(self):
        runs = defaultdict(list)
        for sent in self.sent:
            runs[sent.run_id].append(sent)
        for sends in runs.values():
            for before, after in itertools.pairwise(sends):
                key = before.run_id, before.attempt
                if before.run_id in self.asked and self._lost_state_between(before.at, after.at):
                    continue  # status did not show the request as handled yet
                if self._is_retry(before, after):
                    continue
                if "http" not in self.life.spec:
                    yield "doubled", f"{before} and {after}"
                elif before.attempt == after.attempt:
                    yield "repeat", f"one attempt was sent twice: {before} and {after}"
                elif key not in self.evidence.refused and not (self.in_doubt(before) or self.in_doubt(after)):
                    yield "repeat", f"nothing allowed {after} after {before}"
        for sent in self.sent:
            recorded = any(
                self.outcomes.get((sent.run_id, number)) for number in range(sent.attempt, sent.attempt + 3)
            )
            if not recorded and not self._lost_state_between(sent.at, sent.at + 70):
                yield "unrecorded", f"{sent} has no record"

    def counters(self):
        successes = sorted(r["_id"] for r in self.records if r["outcome"] == "Succeeded")
        ends = {}
        for record in sorted(self.records, key=lambda r: r["sequence"]):
            if record["outcome"] == "Succeeded":
                earlier = ends.get(record["runId"])
                if earlier and not self._is_recorded_again(earlier, record):
                    yield "counters", f"run {record['runId']} succeeded twice"
                ends[record["runId"]] = record
        born = self.life.spans[0].asked
        for status in self.life.statuses:
            newest = status.get("recentRuns", [{}])[0]
            count = status.get("runCount", 0)
            if newest and self._lost_state_between(born, int(newest["id"].split("/")[2]) / 1e6 + 1):
                if "http" in self.life.spec and count > len({sent.run_id for sent in self.sent}):
                    yield "counters", f"runCount is {count}, more than ever arrived"
            elif count != sum(record <= newest.get("id", "") for record in successes):
                yield "counters", f"runCount is {count} at {newest.get('id')}, and history says otherwise"
        final = self.life.statuses[-1] if self.life.statuses else {}
        if final.get("phase") == "Suspended" and "active" not in final and not self.ever_lost_state:
            newest = final.get("recentRuns", [{}])[0].get("id", "")
            begun = [
                r
                for r in self.records
                if r["_id"] <= newest
                and r["trigger"] == "Schedule"
                and r["outcome"] not in ("Skipped", "Deferred")
            ]
            started = len({r["scheduledTime"] for r in begun if "attempt" in r})
            # A claim that was given back unsent may be counted and still wait, or have been cancelled.
            if not started <= final["scheduledRunCount"] <= len({r["scheduledTime"] for r in begun}) + 1:
                yield (
                    "counters",
                    f"scheduledRunCount is {final['scheduledRunCount']}, and history has {started}",
                )

    def _is_recorded_again(self, earlier, record):
        """Whether a loss of state took the first record, which only the harness has kept.

        A Job that status showed as running is followed again. A result is written again if its first write
        was lost before the operator had learned that it landed.
        """
        apart = abs(record["completionTime"] - earlier["completionTime"]).total_seconds()
        same_result = record["attempt"] == earlier["attempt"] and apart < 0.001
        again = (
            same_result
            or "jobTemplate" in self.life.spec
            or record["runId"] in self.asked
            or "retriedBy" in record
        )
        return again and self._lost_state_between(earlier["sequence"] / 1e6, record["sequence"] / 1e6)

    def requests(self):
        """Each request is carried out, and status counts its runs as history does."""
        shown = {r["request"]: r for status in self.life.statuses for r in status.get("runRequests", ())}
        one_timing = all(span.timing == self.life.spans[0].timing for span in self.life.spans)
        for ask in self.life.asks:
            records, progress = [r for r in self.records if r.get("request") == ask.text], shown.get(ask.text)
            if self._lost_state_between(instant(ask.text), math.inf):
                continue
            if not (records or self.life.deleted):
                yield "lost", f"nothing came of the request {ask}"
            if progress and progress["finished"] and "refusal" not in progress:
                ended = sum("final" in record and "retriedBy" not in record for record in records)
                if ended != progress["succeeded"] + progress["failed"] or (
                    one_timing and ended != progress["total"]
                ):
                    yield "counters", f"status shows {progress}, and history has {ended} runs of it"

    def endings(self):
        """Each run has one final record, which is its last. So has each retry of it on request."""
        runs = defaultdict(list)
        for record in sorted(self.records, key=lambda r: r["sequence"]):
            if "runId" in record:
                runs[record["runId"], record.get("retriedBy")].append(record)
        for (identity, _), records in runs.items():
            finals = [record.get("final", False) for record in records]
            ended = finals[-1] or identity in self.evidence.waiting
            if (any(finals[:-1]) or not ended) and not self._lost_state_between(
                records[0]["sequence"] / 1e6, math.inf
            ):
                yield "ending", f"{[(r['_id'], r['reason'], r.get('final')) for r in records]}"


def _schedule(life, span, calendar):
    spec = parse_spec(life.spec | span.timing)
    return Schedule(spec, life.namespace, life.name, [calendar] if spec.calendars else [])


def _occurrences(schedule, first, until):
    at = schedule.next_after(math.ceil(first) - 1)
    while at is not None and at <= until:
        yield at
        at = schedule.next_after(at)


def _second(record):
    return int(record["scheduledTime"].timestamp())

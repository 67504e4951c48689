"""Plans an edit for each scope: one occurrence, the following ones, or a whole series.

The series is always narrowed before its copy is made, so an interruption never doubles a run. The same
command then finds its own annotation on the series, and does what is left.
"""

import re
import time
from dataclasses import dataclass
from datetime import datetime

import msgspec

from recur import api
from recur.api.spec import TIMINGS
from recur.api.values import stamp
from recur.service.errors import ServiceError
from recur.service.jobs import ParsedJob, require_job
from recur.service.occurrence import find_occurrence
from recur.service.patches import Object, merged
from recur.service.requests import run_annotations
from recur.timing import timing_hash
from recur.timing.cron import without_hashes
from recur.timing.moments import Moment, moment
from recur.timing.zone import zone_named
from recur.validation.job import CalendarLookup

SPLIT = f"{api.GROUP}/split"
COPY_OF = f"{api.GROUP}/copy-of"
_SERIES_ONLY = (*TIMINGS, "startAt", "endAt", "maxRuns", "skipDates", "skipUntil")
# A GitOps tool would prune a copy that carried its labels.
_TRACKING = re.compile(r"app\.kubernetes\.io/(instance|managed-by)|.*(argoproj\.io|fluxcd\.io|helm\.sh)/.*")
_SPLIT_CHECK_RANGE = 400 * 86400


class Split(msgspec.Struct, rename="camel", omit_defaults=True):
    """The annotation that records what a split took from a series, so that its copy can still get it."""

    end_at: str
    since: int
    old_end_at: str | None = None
    max_runs: int | None = None


@dataclass(frozen=True)
class Plan:
    """The series as an edit leaves it, and the copy that takes over some of its occurrences."""

    series: Object
    copy: Object | None = None
    objects: range | None = None  # the occurrences whose existing objects are patched


@dataclass(frozen=True)
class Edit:
    """A patch of one job, with a method for each scope that plans it."""

    job: ParsedJob
    patch: Object
    calendars: CalendarLookup
    now: float
    live: bool  # on a cluster, and not in files

    def read(self, manifest: Object) -> ParsedJob:
        return require_job(manifest, self.job.namespace, self.calendars)

    def _with(self, **spec: object) -> Object:
        return dict(merged(self.job.manifest, {"spec": spec}))

    def _local(self, at: int) -> str:
        return datetime.fromtimestamp(at, self.job.schedule.zone).isoformat().replace("+00:00", "Z")

    def _copy(self, word: str, at: int, spec: Object) -> Object:
        job = self.job
        suffix = time.strftime(f"-{word}-%Y%m%d-%H%M%S", time.gmtime(at))
        stem = re.sub(r"-from-[0-9]{8}-[0-9]{6}$", "", job.name)[: 253 - len(suffix)].rstrip("-.")
        given = job.manifest["metadata"]
        metadata = {"name": stem + suffix, "namespace": given.get("namespace")}
        labels = (given.get("labels") or {}).items()
        metadata["labels"] = {k: v for k, v in labels if not (self.live and _TRACKING.fullmatch(k))} or None
        metadata["annotations"] = {COPY_OF: job.name}
        copy = {"apiVersion": api.API_VERSION, "kind": api.KIND, "metadata": merged({}, metadata)}
        return copy | {"spec": merged(job.manifest["spec"], spec)}

    def _check_within_max_runs(self, job: ParsedJob, at: int) -> None:
        if at > self.now and job.runs_left(at - 1, self.now) == 0:
            raise ServiceError(
                f"{stamp(at)} is not an occurrence of {job.name}: maxRuns ends the series before it"
            )

    def all(self) -> Plan:
        return Plan(merged(self.job.manifest, self.patch), objects=range(2**62))

    def this(self, given: Moment, created: set[int]) -> Plan:
        job = self.job
        at = find_occurrence(self.read(self._with(skipDates=None)), given)
        if job.schedule.one_shot:
            return self.all()
        skips = list(job.spec.skip_dates)
        repeated = self._local(at) in skips
        change: Object = {} if repeated else {"skipDates": [*skips, self._local(at)]}
        if at in created:
            return Plan(self._with(**change), objects=range(at, at + 1))
        if not repeated:
            find_occurrence(job, given)
            self._check_within_max_runs(job, at)
        if at <= self.now - (api.GRACE if repeated else 0):
            raise ServiceError(
                f"{stamp(at)} has passed and left no object to patch; recur run --occurrence redoes it"
            )
        if job.spec.max_runs and not repeated:  # the one-shot is one of the series' runs
            change |= (
                {"maxRuns": job.spec.max_runs - 1} if job.spec.max_runs > 1 else {"endAt": self._local(at)}
            )
        copy = self._copy("at", at, dict.fromkeys(_SERIES_ONLY) | {"runAt": self._local(at)})
        return Plan(self._with(**change), merged(copy, self.patch))

    def _earlier_split(self, given: Moment) -> Split | None:
        """The split that this same command recorded, if it has been run before."""
        annotation = (self.job.manifest["metadata"].get("annotations") or {}).get(SPLIT)
        try:
            split = msgspec.json.decode(annotation or "", type=Split)
        except msgspec.DecodeError:
            return None
        if split.end_at != self.job.spec.end_at:
            return None
        whole = self.read(self._with(endAt=split.old_end_at))
        return split if self._local(_cut(whole, find_occurrence(whole, given)) - 1) == split.end_at else None

    def following(self, given: Moment) -> Plan:
        earlier = self._earlier_split(given)
        whole = self.read(self._with(endAt=earlier.old_end_at)) if earlier else self.job
        at = find_occurrence(whole, given)
        cut, zone = _cut(whole, at), zone_named(whole.spec.time_zone)
        if not whole.schedule.last(-1, cut - 1):  # nothing comes before it, so nothing needs splitting off
            return self.all()
        left = whole.runs_left(max(cut - 1, self.now), self.now)
        if not earlier and left == 0:
            raise ServiceError(
                f"maxRuns ends {whole.name} before {stamp(max(at, self.now))}, so nothing follows"
            )
        split = earlier or Split(self._local(cut - 1), int(self.now), whole.spec.end_at, left)
        series = self._with(endAt=split.end_at)
        if self.live:
            series = merged(
                series, {"metadata": {"annotations": {SPLIT: msgspec.json.encode(split).decode()}}}
            )

        # A rule counts from the period that holds startAt, so one of its own occurrences keeps the rhythm.
        # An rrule also takes its defaults and COUNT from startAt, so there the start has to stay.
        bound = "startAt" if whole.spec.rrule is None and cut in whole.schedule.origins(at) else "skipUntil"
        schedule = whole.spec.schedule and without_hashes(
            whole.spec.schedule, f"{whole.namespace}/{whole.name}"
        )
        skips = [text for text in whole.spec.skip_dates if moment("", text).last(zone) >= cut]
        spec = {"skipUntil": None, "schedule": schedule, "skipDates": skips or None, bound: self._local(cut)}
        plain = self._copy("from", at, spec | {"endAt": split.old_end_at, "maxRuns": split.max_runs})
        self._check_split_keeps_runs(whole, self.read(series), self.read(plain), cut)

        copy = merged(plain, self.patch)
        midnight = zone.day_at(cut).start
        retimed = timing_hash(self.read(copy).spec) != timing_hash(self.read(plain).spec)
        if (
            retimed
            and copy["spec"].get(bound) == spec[bound]
            and not whole.schedule.count(midnight - 1, cut - 1)
        ):
            copy["spec"][bound] = self._local(midnight)  # the day keeps its run if that is now earlier
        if earlier and not whole.spec.suspend:
            copy = self._with_missed_runs(copy, max(cut, split.since + 1))
        return Plan(series, copy, range(at, 2**62))

    def _with_missed_runs(self, copy: Object, since: int) -> Object:
        """A copy that is made late asks for the occurrences that neither series was there to run."""
        job, now = self.read(copy), int(self.now)
        missed = job.schedule.last(since - 1, now, api.MAX_RANGE)[: job.spec.max_runs]
        if not missed:
            return copy
        late: Object = {"metadata": {"annotations": run_annotations(copy, (missed[0], missed[-1]), self.now)}}
        if job.spec.max_runs:  # requested runs do not count by themselves
            left = job.spec.max_runs - len(missed)
            late["spec"] = {"maxRuns": left} if left else {"endAt": self._local(missed[-1])}
        return dict(merged(copy, late))

    def _check_split_keeps_runs(
        self, whole: ParsedJob, before: ParsedJob, after: ParsedJob, cut: int
    ) -> None:
        near = cut - _SPLIT_CHECK_RANGE, cut + _SPLIT_CHECK_RANGE
        if before.schedule.count(*near) + after.schedule.count(*near) != whole.schedule.count(*near):
            raise ServiceError(f"a calendar moves a run across {stamp(cut)}; split at another occurrence")


def _cut(job: ParsedJob, at: int) -> int:
    """The first instant of the new series: early enough to hold what a calendar moved to the occurrence."""
    return min(at, *job.schedule.origins(at))

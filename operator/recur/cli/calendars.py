"""Finds the Calendars that jobs name, in files or on the cluster."""

from collections.abc import Sequence
from functools import cache

from recur import api
from recur.cli.cluster import Cluster, Refused
from recur.cli.manifests import File, every_object, is_ours
from recur.cli.output import note
from recur.service.jobs import identity, require_calendar
from recur.timing import Calendar
from recur.validation import parse_calendar
from recur.validation.job import CalendarLookup


def calendars_in_files(files: Sequence[File], namespace: str) -> CalendarLookup:
    found = {identity(o, namespace): o for _, o in every_object(files) if is_ours(o, api.CALENDAR_KIND)}
    return cache(lambda key: require_calendar(found[key]) if key in found else None)


def calendars_in_cluster(cluster: Cluster) -> CalendarLookup:
    @cache
    def find(key: tuple[str, str]) -> Calendar | None:
        home, name = key
        try:
            manifest = cluster.find(api.CALENDAR_KIND, home, name)
            return require_calendar(manifest) if manifest else None
        except Refused as error:
            if error.status != 403:
                raise
        # Sharing a calendar with a namespace gives its users no right to read it.
        note(
            f"Warning: you may not read Calendar {home}/{name}, so what it skips or moves is not allowed for"
        )
        return parse_calendar({"sharedWith": ["*"]})

    return find

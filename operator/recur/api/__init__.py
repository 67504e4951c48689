"""The resources as typed models. The CRDs are generated from them."""

GROUP = "recur.dev"
VERSION = "v1"
API_VERSION = f"{GROUP}/{VERSION}"
KIND = "RecurringJob"
PLURAL = "recurringjobs"
CALENDAR_KIND = "Calendar"
CALENDAR_PLURAL = "calendars"
QUEUE_KIND = "RunQueue"
QUEUE_PLURAL = "runqueues"
REQUEST_KIND = "RunRequest"
REQUEST_PLURAL = "runrequests"
PLURALS = frozendict(
    {KIND: PLURAL, CALENDAR_KIND: CALENDAR_PLURAL, QUEUE_KIND: QUEUE_PLURAL, REQUEST_KIND: REQUEST_PLURAL}
)

# Annotations through which users ask for something.
RUN_REQUESTED_AT = f"{GROUP}/run-requested-at"
RUN_RANGE = f"{GROUP}/run-range"
RESUME_REQUESTED_AT = f"{GROUP}/resume-requested-at"

# What the objects that a job creates carry.
SERIES_LABEL = f"{GROUP}/series"
SCHEDULED_TIME = f"{GROUP}/scheduled-time"
OCCURRENCE_DATE = f"{GROUP}/occurrence-date"
TEMPLATE_HASH = f"{GROUP}/template-hash"
RUN_ID = f"{GROUP}/run-id"
LAST_SUCCESS_TIME = f"{GROUP}/last-success-time"

MAX_RANGE = 10_000  # occurrences in one run-range
GRACE = 300  # seconds by which a runAt or a run request may precede its job and still run

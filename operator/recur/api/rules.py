"""The CEL rules of the CRDs. They catch common mistakes at apply time, and refuse nothing that is valid."""

import json

from recur.api.fields import (
    HEADER_NAME_PATTERN,
    MANAGED_HEADERS,
    MAX_BODY,
    METHODS,
    PARAMETER_PATTERN,
    RUN_ID_PATTERN,
    TIME_PATTERN,
)
from recur.api.request import EVERY_RUN, MODES
from recur.api.spec import ACTIONS, INTERVALS, SPELLINGS, TIMINGS
from recur.api.values import UNIT_PATTERN

Rule = dict[str, str]

_ALIAS = r"(?i)^@(yearly|annually|monthly|weekly|daily|midnight|hourly|manual|every\s.*)$"
# Python splits fields at any Unicode space. The rules judge only printable ASCII, where they agree with it.
_UNUSUAL = "self.matches('[^ -~]')"
_CRON = f"{_UNUSUAL} || self.contains('@') || self.contains('=')"


def _matches(pattern: str, subject: str = "self") -> str:
    return f"{subject}.matches({json.dumps(pattern)})"


def _rule(rule: str, message: str, field: str | None = None) -> Rule:
    return {"rule": rule, "message": message} | ({"fieldPath": f".{field}"} if field else {})


def _about_value(rule: str, problem: str) -> Rule:
    """A rule on text, whose message starts with that text."""
    return {"rule": rule, "messageExpression": f"'\"' + self + {json.dumps(chr(34) + ' ' + problem)}"}


def _count(names: tuple[str, ...]) -> str:
    return " + ".join(f"(has(self.{name}) ? 1 : 0)" for name in names)


def _exactly_one(*names: str) -> Rule:
    return _rule(f"{_count(names)} == 1", f"set exactly one of {', '.join(names)}")


def _is(*intervals: str, subject: str = "self") -> str:
    spellings = [spelling for spelling, name in SPELLINGS.items() if name in intervals]
    return f"{subject}.interval in {json.dumps(spellings)}"


def _needed(field: str) -> Rule:
    users = [name for name, needs in INTERVALS.items() if field in needs]
    present = f"has(self.{field})" + (" && size(self.weekdays) > 0" if field == "weekdays" else "")
    return _rule(f"!({_is(*users)}) || {present}", f"{field} is required for {', '.join(users)}", field)


def _out_of_range(name: str, following: int, beyond: str, allowed: str) -> Rule:
    """Refuses a plain number that matches `beyond`, in the field that has so many fields after it."""
    before = "^ *" if following == 5 else "(^| )"
    pattern = f"{before}([^ ]*[,-])?0*({beyond})([,/-][^ ]*)?( +[^ ]+){{{following}}} *$"
    if name == "day of month":  # the number in L-0 is no day
        pattern = pattern.replace("[,-]", "(,|[0-9]-)", 1)
    return _about_value(
        f"!{_matches(pattern)} || {_UNUSUAL}",
        f'has its {name} out of range ({allowed}); a valid schedule is "30 9 * * 1-5"',
    )


_LARGE = "[1-9][0-9]{2,}"
_SCHEDULE = [
    _rule("!self.contains('TZ=')", "take CRON_TZ or TZ out of the schedule, and set timeZone"),
    _about_value(
        f"{_matches('^ *[^ ]+( +[^ ]+){4,5} *$')} || {_CRON}",
        'must have five fields, as in "30 9 * * 1-5", or six with seconds first',
    ),
    _about_value(
        f"!self.startsWith('@') || {_matches(_ALIAS, 'self.trim()')} || {_UNUSUAL}",
        "is not one of @yearly, @monthly, @weekly, @daily, @hourly, @manual, @every 90s",
    ),
    _out_of_range("second", 5, f"[6-9][0-9]|{_LARGE}", "0-59"),
    _out_of_range("minute", 4, f"[6-9][0-9]|{_LARGE}", "0-59"),
    _out_of_range("hour", 3, f"2[4-9]|[3-9][0-9]|{_LARGE}", "0-23"),
    _out_of_range("day of month", 2, f"0|3[2-9]|[4-9][0-9]|{_LARGE}", "1-31"),
    _out_of_range("month", 1, f"0|1[3-9]|[2-9][0-9]|{_LARGE}", "1-12"),
    _out_of_range("day of week", 0, "[89]|[1-9][0-9]+", "0-7"),
    _about_value(
        "!" + _matches(f"/0*(6[1-9]|[7-9][0-9]|{_LARGE})|/0*(2[5-9]|[3-9][0-9])( +[^ ]+){{3}} *$"),
        'has a step that is longer than its field; use @every, as in "@every 90m"',
    ),
]

_SHORT = "^[0-9]{1,6}(h|m|s)([0-9]{1,6}(m|s)){0,2}$"  # durations that CEL can read as well
_DURATION = f"^(0|([0-9.]+{UNIT_PATTERN})+)$"
_NOT_A_DURATION = "is not a duration; write a number and a unit, as in 90s or 1h30m"
_URL = [_rule(_matches("(?i)^[^!-~]*https?://[^/]"), "must start with http:// or https:// and a host")]
_UTC = "^[0-9-]{10}(T[0-9:]{8}Z)?$"  # times of one length that sort as text

# By the name of a format, as `recur.api.fields` gives it.
BY_FORMAT: dict[str, list[Rule]] = {
    "duration": [_about_value(_matches(_DURATION), _NOT_A_DURATION)],
    "duration or 0": [
        {"rule": f"type(self) == int ? self == 0 : {_matches(_DURATION)}", "message": f"it {_NOT_A_DURATION}"}
    ],
    "time": [
        _about_value(
            _matches(TIME_PATTERN),
            "is not a date or time; write it as 2027-03-01, 2027-03-01T09:00:00 or 2027-03-01T09:00:00Z",
        )
    ],
    "date": [
        _about_value(
            _matches("^[0-9]{4}-[0-9]{2}-[0-9]{2}$"),
            'is not a date such as "2027-12-24"; under Kustomize, a date needs its quotes',
        )
    ],
    "name": [
        _about_value(
            _matches("^[-.a-z0-9]+$"), "is not a name of lower-case letters, digits, hyphens and dots"
        )
    ],
}

# By a model's name, or by that and the name of one of its fields.
BY_PLACE: dict[str, list[Rule]] = {
    "Spec": [
        _exactly_one(*TIMINGS),
        _exactly_one(*ACTIONS),
        _rule("!has(self.rrule) || has(self.startAt)", "rrule needs startAt, as its DTSTART", "startAt"),
        _rule(
            "!has(self.recurrence) || has(self.startAt) || !has(self.recurrence.every)"
            f" || self.recurrence.every == 1 || {_is('Minute', 'Hourly', subject='self.recurrence')}",
            "every above 1 needs startAt, to say where counting starts",
            "startAt",
        ),
    ],
    "Spec.schedule": _SCHEDULE,
    "Spec.rrule": [
        _rule(
            f"{_matches('(?i)FREQ *= *(DAILY|WEEKLY|MONTHLY|YEARLY)')} || {_UNUSUAL}",
            "needs FREQ=DAILY, WEEKLY, MONTHLY or YEARLY; for shorter periods use schedule or recurrence",
        )
    ],
    "Spec.timeZone": [
        _rule(
            f"{_matches('^[A-Z][^:]*$')} && self != 'Local'"
            " && timestamp('2027-01-01T00:00:00Z').getHours(self) >= 0",
            "must be an IANA zone such as Europe/Berlin or UTC",
        )
    ],
    "Recurrence": [_needed(field) for field in INTERVALS["Yearly"] + ("weekdays",)],
    "Recurrence.interval": [
        _about_value(f"self in {json.dumps(list(SPELLINGS))}", f"is not one of {', '.join(INTERVALS)}")
    ],
    # Names are checked by a pattern: before Kubernetes 1.34, a rule's estimated cost ignores the length
    # limit of an int-or-string, and so a regex here would exceed the budget.
    "Recurrence.weekdays": [
        _rule(
            "self.all(day, type(day) != int || day >= 0 && day <= 6)",
            "a weekday is a name such as Mon, or a number from 0 (Sunday) to 6",
        )
    ],
    "Http": [
        _exactly_one("url", "urlFrom"),
        _rule("!(has(self.body) && has(self.form))", "set at most one of body, json and form"),
    ],
    "Http.url": _URL,
    "Auth": [_exactly_one("basic", "oauth2", "serviceAccountToken")],
    "OAuth2": [_exactly_one("clientId", "clientIdFrom")],
    "OAuth2.tokenUrl": _URL,
    "Expect": [
        _rule("has(self.status) || has(self.path)", "set status, or path and succeeded, or all three")
    ],
    "PatchTarget": [_exactly_one("name", "selector")],
    "Selector": [
        _rule(
            "has(self.matchLabels) && size(self.matchLabels) > 0"
            " || has(self.matchExpressions) && size(self.matchExpressions) > 0",
            "is empty, and would select every object; set matchLabels or matchExpressions",
        )
    ],
    "Http.method": [
        _about_value(f"self.upperAscii() in {json.dumps(METHODS)}", f"is not one of {', '.join(METHODS)}")
    ],
    "Http.body": [_rule(f"size(bytes(self)) <= {MAX_BODY}", "is larger than 64 KiB")],
    "Http.timeout": [
        _about_value(
            f"{_matches(_SHORT)} ? duration(self) <= duration('1h') : !{_matches('^[1-9][0-9]*d')}",
            "is too long; the limit is 1h",
        )
    ],
    "Header": [_exactly_one("value", "valueFrom")],
    "Header.name": [
        _rule(_matches(HEADER_NAME_PATTERN), "is not a header name such as Content-Type"),
        _about_value(
            "!" + _matches(f"(?i)^(recur-.*|{'|'.join(MANAGED_HEADERS)})$"), "is set by Recur; remove it"
        ),
    ],
    "Parameter.name": [
        _rule(_matches(PARAMETER_PATTERN), "must be a letter, and then letters, digits, - and _")
    ],
    "QueueSpec": [_rule("has(self.concurrency) || has(self.rate)", "set concurrency, rate or both")],
    "RequestSpec": [
        _rule(f"{_count(MODES)} <= 1", f"set at most one of {', '.join(MODES)}"),
        _rule("self == oldSelf", "cannot be changed; create another RunRequest"),
    ],
    "RequestSpec.retry": [_about_value(_matches(f"^{RUN_ID_PATTERN}$"), "is not a run id")],
    "RequestSpec.cancel": [
        _about_value(_matches(f"^({EVERY_RUN}|{RUN_ID_PATTERN})$"), f"is neither a run id nor {EVERY_RUN}")
    ],
    "Window": [
        _rule(
            f"size(self.from) != size(self.to) || !{_matches(_UTC, 'self.from')}"
            f" || !{_matches(_UTC, 'self.to')} || self.from <= self.to",
            "to must be after from",
        )
    ],
}

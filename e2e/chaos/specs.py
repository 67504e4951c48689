"""Seeded specs with every kind of schedule, calendar and policy, all dense enough to run within seconds."""

from datetime import UTC, datetime

from e2e.harness.space import job_template
from recur.api.values import stamp

DAY = 86400
CALENDAR = "freezes"
POLLED_FOR, TOKEN_LIFETIME = 3, 20  # seconds
_PERIODS = (1, 1, 2, 2, 3, 5)
_TIMING_FIELDS = "schedule recurrence rrule runAt timeZone startAt endAt skipDates skipUntil jitter calendars"
NO_TIMING = dict.fromkeys(_TIMING_FIELDS.split())


def window(start, seconds=4):
    return {"from": stamp(int(start)), "to": stamp(int(start) + seconds)}


def calendar(now):
    """Short freezes today, and at other times of day yesterday and tomorrow, whose runs move into today."""
    starts = [now + day * DAY + 10 + 7 * day + 40 * number for day in (-1, 0, 1) for number in range(100)]
    return {"windows": [window(start, 4 if abs(start - now) < DAY / 2 else 20) for start in starts]}


def queues(size):
    """By name. They are scaled so that runs often wait in them."""
    scale = max(1, size // 100)
    return {
        "narrow": {"concurrency": 1},
        "paced": {"rate": {"runs": 2 * scale, "per": "2s"}},
        "both": {"concurrency": 1 + scale, "rate": {"runs": 4 * scale, "per": "3s"}},
    }


def repeating(pick, now):
    """The timing fields of a job that repeats."""
    period, kind = pick.choice(_PERIODS), pick.random()
    if kind < 0.4:
        timing = {"schedule": f"@every {period}s"}
    elif kind < 0.7:
        zone = pick.choice(["UTC", "Asia/Kathmandu", "America/St_Johns"])
        timing = {"schedule": f"{pick.choice('*H')}/{period} * * * * *", "timeZone": zone}
    elif kind < 0.8:
        parts = {"HOUR": range(24), "MINUTE": range(60), "SECOND": range(0, 60, period)}
        rule = ";".join(f"BY{part}={','.join(map(str, values))}" for part, values in parts.items())
        timing = {"rrule": f"FREQ=DAILY;{rule}", "startAt": stamp(int(now) - DAY)}
    elif kind < 0.84:
        timing = {"recurrence": {"interval": "Minute"}}
    elif kind < 0.88:
        return {"schedule": "@manual"}
    elif kind < 0.92:
        day, action = pick.choice([(-1, "Next"), (1, "Previous")])
        weekday = datetime.fromtimestamp(now + day * DAY, UTC).strftime("%a")
        return {
            "schedule": f"*/{period} * * * * {weekday}",
            "calendars": [{"name": CALENDAR, "action": action}],
        }
    else:
        action = pick.choice(["Skip", "Skip", "Next", "Previous"])
        timing = {"schedule": f"@every {period}s", "calendars": [{"name": CALENDAR, "action": action}]}
    extras = [
        {"jitter": "2s"},
        {"skipUntil": stamp(int(now) + 6)},
        {"endAt": stamp(int(now) + 120)},
        {"skipDates": [stamp(int(now) + second) for second in range(4, 200, 7)]},
    ]
    return timing | (pick.choice(extras) if pick.random() < 0.25 else {})


def new_job(pick, now, url, keys, queued, kind=None):
    """Its timing, and the rest of its spec. `queued` is its chance of a queue, and `kind` its action."""
    timing = repeating(pick, now) if kind or pick.random() < 0.93 else {"runAt": stamp(int(now) + 4)}
    spec = {
        "pauseAfterFailures": 0,
        "retry": {"initialDelay": "200ms", "maxAttempts": pick.choice([2, 2, 4])},
    }
    spec["concurrencyPolicy"] = pick.choice(["Forbid", "Forbid", "Forbid", "Queue", "Allow"])
    kind = kind or pick.choices(["jobTemplate", "resource", "http"], [4, 3, 93])[0]
    if kind != "http":
        configmap = {"template": {"apiVersion": "v1", "kind": "ConfigMap"}, "historyLimit": 2}
        return {"schedule": "@every 5s"}, spec | {
            kind: job_template() if kind == "jobTemplate" else configmap
        }
    spec["http"] = {"url": url, "timeout": "3s"}
    if pick.random() < 0.3:
        spec["parameters"] = [{"name": "tag", "default": ""}]
        spec["http"]["headers"] = [{"name": "Tag", "value": "$(RECUR_PARAM_TAG)"}]
    if pick.random() < queued:  # above all other jobs, so that it is the queue that orders them
        spec |= {"queue": pick.choice(list(queues(0))), "priority": 100 + pick.randrange(3)}
    if pick.random() < 0.08:
        spec["http"]["poll"] = {"interval": "300ms"}
    if pick.random() < 0.15:
        client = {"tokenUrl": url.rpartition("/")[0] + "/token", "clientId": f"client-{pick.randrange(3)}"}
        spec["http"]["auth"] = {"oauth2": client | {"clientSecretRef": {"name": "client", "key": "secret"}}}
    for share, fields in [
        (0.1, {"concurrencyKey": f"key-{pick.randrange(keys)}"}),
        (0.15, {"missedRunPolicy": "RunAll", "catchUpInterval": "50ms"}),
        (0.08, {"concurrencyPolicy": "Replace"}),
        (0.08, {"startingDeadlineSeconds": 3}),
        (0.08, {"pauseAfterFailures": 2, "resumeAfter": "4s"}),
        (0.04, {"maxRuns": 15}),
    ]:
        spec |= fields if pick.random() < share else {}
    return timing, spec

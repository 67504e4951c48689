"""The commands that need no cluster."""

import json
import subprocess
import sys

import pytest
import yaml
from click.testing import CliRunner

from recur.cli.main import main

JOB = """\
# The nightly report.
apiVersion: recur.dev/v1
kind: RecurringJob
metadata:
  name: report
  labels: {team: shop}
spec:
  schedule: "30 2 * * *"  # after the import
  timeZone: Europe/Berlin
  startAt: 2047-03-01
  http:
    url: http://reports/run
    body: 12:30
"""
CRONJOB = """\
apiVersion: batch/v1
kind: CronJob
metadata: {name: backup}
spec:
  schedule: %s  # keep this
  jobTemplate:
    spec:
      template:
        spec:
          restartPolicy: Never
          containers:
            - {name: main, image: busybox, args: ["no", "12:30"]}
"""
OTHER = "# not ours\napiVersion: longhorn.io/v1beta2\nkind:   RecurringJob\nspec: {cron: x}\n"


def recur(*arguments, text=JOB):
    return CliRunner().invoke(main, [*arguments, "-f", "-"], input=text, catch_exceptions=False)


def coming(text, *more, after="2047-01-01", count=400):
    done = recur("next", "-o", "json", "--after", after, "--count", str(count), *more, text=text)
    assert done.exit_code == 0, done.output
    return {job["name"]: job["occurrences"] for job in json.loads(done.stdout)}


def job(**spec):
    spec = {"http": {"url": "http://reports"}} | spec
    return json.dumps(
        {"apiVersion": "recur.dev/v1", "kind": "RecurringJob", "metadata": {"name": "report"}, "spec": spec}
    )


SAME = job(schedule="30 2 * * *", timeZone="Europe/Berlin", startAt="2047-03-01")


@pytest.mark.parametrize(
    "text",
    [
        JOB,
        b"\xef\xbb\xbf" + JOB.replace("\n", "\r\n").encode(),
        f"---\n{OTHER}---\n---\n{JOB}...\n",
        JOB.replace("2047-03-01", "2047-03-01 00:00:00"),
        JOB.replace("  timeZone: Europe/Berlin", "  <<: {timeZone: Europe/Berlin}"),
        f'{{"kind": "List",\n\t"items": [{SAME}]}}',
        f'{{"kind": "Secret"}}\n{SAME}',
    ],
)
def test_manifests_are_read_as_kubectl_reads_them(text):
    assert coming(text, count=1) == {"report": ["2047-03-01T01:30:00Z"]}


BOMB = "a0: &a0 [x, x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}, *a{n}]\n" for n in range(40))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            JOB.replace('"30 2 * * *"', "*/5 * * * *"),
            '<stdin>:8: YAML cannot read a value that starts so; quote it: "*/5 * * * *"',
        ),
        (JOB.replace('"30 2 * * *"', "@daily"), 'quote it: "@daily"'),
        (JOB.replace("  timeZone", "\ttimeZone"), "<stdin>:9: the line is indented with a tab"),
        (
            JOB.replace("timeZone", "timezone"),
            "<stdin>:2: report: spec.timezone: is not a known field; did you",
        ),
        (JOB.replace("12:30", "no"), "put it in quotes"),
        (JOB + "  timeZone: UTC\n", ":14: report: timeZone: is given twice"),
        (JOB.replace("kind: RecurringJob", "kind: RecuringJob"), "did you mean RecurringJob"),
        (JOB.replace("recur.dev/v1", "recur.dev/v2"), "must be recur.dev/v1"),
        (JOB.replace("name: report", "name: Report"), "metadata.name"),
        (JOB.encode("utf-16"), "save it as UTF-8"),
        (JOB.replace("kind: ", "kind:\N{NO-BREAK SPACE}"), "<stdin>:3: the line has a no-break space"),
        (f"```yaml\n{JOB}```", "Markdown fence"),
        (BOMB, "aliases expand"),
        ("[" * 100_000, "nest"),
        (b"#" * (65 * 2**20), "larger than 64 MiB"),
    ],
    ids=range(15),
)
def test_validate_says_where_and_what(text, message):
    done = recur("validate", text=text)
    assert (done.exit_code, message in done.stdout) == (1, True), done.output


def test_validate_reads_folders_and_reports_every_file(tmp_path):
    (tmp_path / "deep").mkdir()
    for name, text in {"a.yaml": JOB, "b.yml": "a: [", "notes.txt": "[", "deep/c.json": job()}.items():
        (tmp_path / name).write_text(text)
    for flags, problems in ([], 1), (["-R"], 2):
        done = CliRunner().invoke(main, ["validate", "-f", str(tmp_path), "-o", "json", *flags])
        report = json.loads(done.stdout)
        assert (done.exit_code, report["valid"], len(report["problems"])) == (1, 1, problems)


def test_next_selects_and_obeys_max_runs():
    assert len(coming(JOB + "  maxRuns: 3\n", "-l", "team in (shop,lab),!old")["report"]) == 3
    assert "found no" in recur("next", "-l", "team!=shop").stderr
    assert "give its file too" in recur("next", text=JOB + "  calendars: [{name: bank}]\n").stderr


@pytest.mark.parametrize(
    ("schedule", "words"),
    [
        ("*/15 9-17 * * MON-FRI", "every 15 minutes of hours 9 to 17, on Monday to Friday"),
        ("0 9 1,L 3 5#2", "at 09:00, on the 1st and the last day of the month and also on the 2nd Friday"),
        ("@every 1h30m", "every 90 minutes"),
        ("@manual", "only on request"),
    ],
)
def test_next_says_the_schedule_in_words(schedule, words):
    assert words in recur("next", text=job(schedule=schedule)).stdout


@pytest.mark.parametrize(
    ("schedule", "expected"),
    [
        (
            "CRON_TZ=Asia/Tokyo 0 9 * * *",
            {"schedule": "0 9 * * *", "timeZone": "Asia/Tokyo", "missingTimePolicy": "Skip"},
        ),
        ("0 0 31 2 *\n  concurrencyPolicy: Forbid", {"schedule": "@manual", "concurrencyPolicy": "Queue"}),
        ('"*/90 * * * *"', {"schedule": "0 * * * *", "concurrencyPolicy": "Allow", "pauseAfterFailures": 0}),
    ],
)
def test_convert_keeps_behaviour_comments_and_other_documents(schedule, expected):
    done = recur("convert", text=f"{OTHER}---\n{CRONJOB % schedule}")
    assert done.stdout.startswith(OTHER) and "# keep this" in done.stdout
    spec = list(yaml.safe_load_all(done.stdout))[1]["spec"]
    assert expected.items() <= spec.items()
    assert spec["jobTemplate"] == yaml.safe_load(CRONJOB % "x")["spec"]["jobTemplate"]
    assert recur("validate", text=done.stdout).stdout == "1 valid object, 0 problems\n"


def edit(scope, *more, patch="{http: {body: new}}", text=JOB):
    return recur("edit", "report", "--scope", scope, "--patch", patch, *more, text=text)


@pytest.mark.parametrize("scope", ["this", "following"])
@pytest.mark.parametrize(
    "timing",
    [
        {"schedule": "H H * * *", "maxRuns": 40},
        {"schedule": "30 2 * * *", "skipDates": ["2047-03-27", "2047-04-09"]},
        {"schedule": "@every 7h"},
        {"recurrence": {"interval": "Weekly", "every": 3, "weekdays": [0, 2], "atHour": 9}, "maxRuns": 9},
        {"rrule": "FREQ=DAILY;INTERVAL=2;COUNT=20"},
    ],
)
def test_an_edit_loses_and_doubles_no_occurrence(scope, timing):
    text = job(**timing, timeZone="Europe/Berlin", startAt="2047-03-25T02:30:00", endAt="2047-06-30")
    before = coming(text)["report"]
    for at in before[3:7]:
        done = edit(scope, "--occurrence", at, text=text)
        series, copy = coming(done.stdout).values()
        assert sorted(series + copy) == before
        assert copy == ([at] if scope == "this" else before[before.index(at) :])
        assert [found["spec"]["http"].get("body") for found in yaml.safe_load_all(done.stdout)] == [
            None,
            "new",
        ]


def test_an_edit_keeps_comments_and_changes_only_what_is_patched():
    assert edit("all").stdout == JOB.replace("12:30", "new")
    assert edit("following", "--occurrence", "2047-03-05").stdout.count("# after the import") == 2


def test_a_split_to_an_earlier_hour_keeps_that_day():
    done = edit("following", "--occurrence", "2047-03-03", patch='{spec: {schedule: "0 1 * * *"}}')
    series, copy = coming(done.stdout).values()
    assert (series[-1], copy[0]) == ("2047-03-02T01:30:00Z", "2047-03-03T00:00:00Z")


def test_a_dry_run_shows_the_change_and_both_futures():
    shown = edit("this", "--occurrence", "2047-03-05", "--dry-run").stdout
    assert "+  skipDates:" in shown and "report-at-20470305-013000" in shown.partition("After:")[2]


@pytest.mark.parametrize(
    ("arguments", "patch", "message"),
    [
        (
            ["this", "--occurrence", "2047-03-05T02:31"],
            "{priority: 1}",
            "not an occurrence of report; the nearest",
        ),
        (["following", "--occurrence", "2047-03-05"], "{http: {urll: x}}", "did you mean url"),
        (["all"], "{schedule: '61 * * * *'}", "nothing was changed"),
        (["all"], "{metadata: {name: other}}", "nothing else"),
        (["all"], "hello", "one mapping"),
        (["this"], "{priority: 1}", "need --occurrence"),
    ],
)
def test_a_bad_edit_prints_no_manifest(arguments, patch, message):
    done = edit(*arguments, patch=patch)
    assert (done.exit_code != 0, done.stdout, message in done.stderr) == (True, "", True), done.stderr


@pytest.mark.parametrize(
    "command", [["validate"], ["next"], ["edit", "report", "--scope", "all", "--patch", "{priority: 1}"]]
)
@pytest.mark.parametrize(("namespace", "refused"), [("shop", True), ("lab", False), (None, False)])
def test_a_template_for_another_namespace_is_refused(command, namespace, refused):
    template = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"namespace": "lab"}}
    manifest = json.loads(job(schedule="@daily", http=None, resource={"template": template}))
    manifest["metadata"] |= {"namespace": namespace} if namespace else {}
    done = recur(*command, text=json.dumps(manifest))
    assert (done.exit_code, "'lab' is not the job's own" in done.output) == (int(refused), refused)


def test_completion():
    assert "_RECUR_COMPLETE" in CliRunner().invoke(main, ["completion", "zsh"]).stdout
    plugin = [sys.executable, "-c", "from recur.cli.main import complete_plugin; complete_plugin()"]
    assert subprocess.check_output([*plugin, "edit", "x", "--scope", "f"], text=True) == "following\n:4\n"


def test_commands_on_files_load_no_client_library():
    heavy = {"kopf", "pymongo", "kubernetes", "httpx", "holidays"}
    code = f"import sys, recur.cli.main; print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"

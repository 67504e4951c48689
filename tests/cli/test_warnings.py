"""Warnings about what is valid but looks mistaken."""

import json
import subprocess

import pytest
from click.testing import CliRunner

from e2e.harness.tools import tool
from recur.cli.main import main

HEAD = {
    "apiVersion": "recur.dev/v1",
    "kind": "RecurringJob",
    "metadata": {"name": "job", "namespace": "shop"},
}
HTTP = {"url": "http://a"}
MAP = {"apiVersion": "v1", "kind": "ConfigMap"}


def validate(text):
    return CliRunner().invoke(main, ["validate", "-f", "-"], input=text)


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        ({"schedule": "0 12 * * ? *", "http": HTTP}, "begin with seconds"),
        ({"schedule": "@daily", "http": {"url": "http://a/$(RECUR_DATE)"}}, "$(RECUR_DATE) is no variable"),
        ({"schedule": "@daily", "resource": {"template": MAP | {"metadata": {"name": "x"}}}}, "is not used"),
        ({"schedule": "@daily", "startAt": "2027-01-04T00:00:00Z", "http": HTTP}, None),
        ({"schedule": "0 0 12 * * ?", "http": HTTP | {"body": "$$(RECUR_X) $(RECUR_RUN_ID)"}}, None),
    ],
)
def test_a_likely_mistake_is_a_warning_and_no_failure(spec, words):
    done = validate(json.dumps(HEAD | {"spec": spec}))
    assert done.exit_code == 0
    assert words in done.stderr if words else done.stderr == ""


@pytest.mark.parametrize(("date", "warned"), [("2027-01-05", True), ('"2027-01-05"', False)])
def test_a_date_that_kustomize_has_rewritten_is_noticed(tmp_path, date, warned):
    head = "".join(f"{key}: {json.dumps(value)}\n" for key, value in HEAD.items())
    spec = f"spec:\n  schedule: 0 20 * * *\n  http: {json.dumps(HTTP)}\n  skipDates:\n    - {date}\n"
    (tmp_path / "job.yaml").write_text(head + spec)
    (tmp_path / "kustomization.yaml").write_text("resources: [job.yaml]\n")
    built = subprocess.run(
        [tool("kubectl"), "kustomize", tmp_path], capture_output=True, text=True, check=True
    )
    assert ("Kustomize" in validate(built.stdout).stderr) is warned


def test_a_mistyped_group_is_a_problem():
    done = validate(json.dumps(HEAD | {"apiVersion": "recur.io/v1", "spec": {}}))
    assert done.exit_code == 1 and "recur.dev/v1" in done.stdout


@pytest.mark.parametrize("command", ["validate", "next"])
def test_a_calendar_that_covers_everything_is_a_problem(command):
    calendar = HEAD | {"kind": "Calendar", "spec": {"windows": [{"from": "2000-01-01", "to": "2999-01-01"}]}}
    job = HEAD | {"spec": {"schedule": "@daily", "calendars": [{"name": "job"}], "http": HTTP}}
    done = CliRunner().invoke(main, [command, "-f", "-"], input=json.dumps(calendar) + json.dumps(job))
    assert done.exit_code == 1 and "cover every occurrence" in done.output


@pytest.mark.parametrize(("country", "warnings"), [("UA", 2), ("DE", 0)])
def test_a_year_with_no_known_holidays_is_a_warning(country, warnings):
    done = validate(json.dumps(HEAD | {"kind": "Calendar", "spec": {"holidays": [{"country": country}]}}))
    assert done.exit_code == 0
    assert done.stderr.count(f"no holidays are known for {country} in 20") == warnings


def test_a_patch_that_replaces_a_list_of_containers_is_a_warning():
    target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}
    merge = {"spec": {"template": {"spec": {"containers": [{"name": "main", "image": "web:2"}]}}}}
    done = validate(
        json.dumps(HEAD | {"spec": {"schedule": "@daily", "patch": {"target": target, "merge": merge}}})
    )
    assert (
        done.exit_code == 0 and "merge.spec.template.spec.containers replaces the whole list" in done.stderr
    )

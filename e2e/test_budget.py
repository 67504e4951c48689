"""A namespace whose jobs and calendars would take too much memory."""

from e2e.harness.process import eventually
from e2e.harness.space import condition, from_secret, job_template, soon


def test_the_newest_jobs_wait_for_room_and_say_why(own, receiver):
    space, http = own.space, {"url": receiver.url, "body": "x" * 60_000}
    own.start(namespace_budget="300Ki")
    for name in ("oldest", "older"):
        space.create(name, schedule="@yearly", http=http)
    created = space.get("older")["metadata"]["creationTimestamp"]
    eventually(lambda: soon(-1) > created)
    space.create("newest", schedule="@every 1s", calendars=[{"name": "days"}], http=http)
    created = space.get("newest")["metadata"]["creationTimestamp"]
    eventually(lambda: soon(-1) > created)  # so that the calendar is newer, and is dropped along with the job
    days = {"apiVersion": "recur.dev/v1", "kind": "Calendar", "metadata": {"name": "days"}}
    space.apply(days | {"spec": {"dates": [f"{year}-01-01" for year in range(3000, 4000)]}})
    status = space.status("newest", phase="Invalid")
    assert (
        condition(status, "Ready") == ("False", "OverBudget")
        and "RECUR_NAMESPACE_BUDGET" in status["message"]
    )
    assert condition(space.status("older"), "Ready") == ("True", "Scheduled")

    space.delete("older")
    space.edit("oldest", http={"body": "x"})
    receiver.wait("newest")
    space.edit("oldest", http={"body": "\N{GRINNING FACE}" + "x" * 25_000})  # four bytes for each character
    space.status("newest", phase="Invalid")
    paused = soon(3)
    eventually(lambda: soon() > paused)
    space.delete("oldest")
    receiver.wait("newest", len(receiver.arrivals) + 1)
    assert eventually(lambda: space.records("newest", reason="OverBudget"))[0]["count"] >= 2


def test_a_start_does_not_hold_a_whole_page_of_large_objects(own):
    template = job_template(args=["x" * 1_000_000])
    for number in range(150):
        own.space.create(f"job-{number}", schedule="@yearly", jobTemplate=template)
    operator = own.start()
    assert "the limit is 262144" in own.space.status("job-99", phase="Invalid")["message"]
    with open(f"/proc/{operator.child.pid}/status") as figures:
        peak = int(figures.read().split("VmHWM:")[1].split()[0]) * 1024
    assert peak < 300 * 2**20


def test_secrets_past_their_limits_are_named_and_those_in_use_go_on(space, receiver):
    def fire(name, secret, key="token"):
        return space.fire(
            name, url=receiver.url, headers=[{"name": "X-Key", "valueFrom": from_secret(secret, key)}]
        )

    data, names = {"token": "t", "unused": "x" * 10**6}, [f"large-{number}" for number in range(69)]
    for name in names:
        secret = {"metadata": {"name": name}, "stringData": data}
        space.api.post(f"/api/v1/namespaces/{space.name}/secrets", json=secret).raise_for_status()
    assert fire("long", names[0], "unused")["message"] == (
        "Key unused of Secret large-0 has 1,000,000 bytes, and a request may use 64 KiB from Secrets in all"
    )
    for name in names[1:-1]:
        headers = [{"name": "X-Key", "valueFrom": from_secret(name, "token")}]
        space.create(name, runAt=soon(), http={"url": receiver.url, "headers": headers})
    eventually(lambda: len(receiver.arrivals) == 67)
    waiting = fire("one-more", names[-1])
    assert (waiting["outcome"], waiting["reason"]) == ("Deferred", "OverBudget")
    assert fire("again", names[1])["outcome"] == "Succeeded"

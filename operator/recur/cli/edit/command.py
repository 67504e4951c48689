"""The options and the output of `recur edit`."""

import difflib

import click

from recur import api
from recur.cli import options
from recur.cli.cluster import Cluster
from recur.cli.edit.in_files import edit_files
from recur.cli.edit.on_cluster import apply_edit, plan_on_cluster
from recur.cli.manifests import is_ours, parse
from recur.cli.output import Failure, note, print_json, print_table, say
from recur.cli.rewrite import as_yaml
from recur.service import preview
from recur.service.edit.changes import Change
from recur.service.edit.scopes import Edit, Plan
from recur.service.patches import Object
from recur.service.warnings import gitops_warning
from recur.timing.moments import Moment
from recur.timing.zone import zone_named

_PREVIEW_COUNT = 6


def _read_patch(text: str) -> Object:
    found = [document.root for document in parse("--patch", text).documents]
    if len(found) != 1 or not isinstance(patch := found[0], dict) or not patch:
        raise Failure("""--patch takes one mapping, as in '{"spec": {"http": {"body": "hello"}}}'""")
    patch = patch if patch.keys() <= {"spec", "metadata"} else {"spec": patch}
    metadata = patch.get("metadata", {})
    if not isinstance(metadata, dict) or not all(
        key in ("labels", "annotations") and isinstance(value, dict) for key, value in metadata.items()
    ):
        raise Failure("--patch may change spec, metadata.labels and metadata.annotations, and nothing else")
    return patch


def _label(manifest: Object) -> str:
    return f"{manifest['kind'].lower()}/{manifest['metadata']['name']}"


def _show_dry_run(edit: Edit, changes: list[Change], occurrence: Moment | None) -> None:
    start = edit.now
    if occurrence is not None:  # from a little before the change, however far off that is
        at = occurrence.first(zone_named(edit.job.spec.time_zone))
        start = min((before - 1 for before in edit.job.schedule.last(start, at - 1, 2)), default=start)
    for old, new in changes:
        before, after = (as_yaml(side).splitlines() if side else [] for side in (old, new))
        for line in difflib.unified_diff(
            before, after, _label(old) if old else "(none)", _label(new), n=2, lineterm=""
        ):
            say(line)
    for title, side in ("Before", [old for old, _ in changes]), ("After", [new for _, new in changes]):
        jobs = [edit.read(manifest) for manifest in side if manifest and is_ours(manifest, api.KIND)]
        coming = [
            (at, job) for job in jobs for at in preview.occurrences(job, start, _PREVIEW_COUNT, edit.now)
        ]
        say("")
        say(f"{title}:" if coming else f"{title}: no coming occurrences")
        if coming:
            first = sorted(coming, key=lambda entry: entry[0])[:_PREVIEW_COUNT]
            print_table(("LOCAL TIME", "JOB"), ((preview.local(job, at), job.name) for at, job in first))


@click.command()
@options.name
@click.option(
    "--scope", type=click.Choice(["this", "following", "all"]), required=True, help="What to change."
)
@click.option("--occurrence", type=options.TIME, help="The occurrence, for this and following.")
@click.option("-p", "--patch", "text", required=True, help="A patch of the RecurringJob, in JSON or YAML.")
@click.option(
    "--dry-run", is_flag=True, help="Show the change and the coming occurrences, and change nothing."
)
@options.files(required=False)
@options.cluster
@options.output
def edit(
    name: str,
    scope: str,
    occurrence: Moment | None,
    text: str,
    dry_run: bool,
    files: tuple[str, ...],
    recursive: bool,
    namespace: str | None,
    context: str | None,
    kubeconfig: str | None,
    output: str,
) -> None:
    """Change one occurrence, it and those that follow, or a whole series."""
    if (scope == "all") != (occurrence is None):
        raise click.UsageError(
            "--scope this and --scope following need --occurrence, and --scope all takes none"
        )
    patch, manifests = _read_patch(text), None

    def planner(edit: Edit, created: set[int]) -> Plan:
        if occurrence is None:
            return edit.all()
        return edit.this(occurrence, created) if scope == "this" else edit.following(occurrence)

    if files:
        made, changes, manifests = edit_files(
            files, recursive, (namespace or "default", name), patch, planner
        )
    else:
        with Cluster(context, namespace, kubeconfig) as cluster:
            made, changes = apply_edit(
                cluster, lambda: plan_on_cluster(cluster, name, patch, planner, scope == "this"), dry_run
            )
        if warning := gitops_warning(made.job.manifest, list(made.job.manifest["spec"])):
            note(f"Warning: {warning}")
    if output == "json":
        print_json({"apiVersion": "v1", "kind": "List", "items": [new for _, new in changes]})
    elif dry_run:
        _show_dry_run(made, changes, occurrence)
    elif manifests is not None:
        click.echo(manifests, nl=False)
    else:
        for old, new in changes:
            say(f"{_label(new)} {'created' if old is None else 'unchanged' if old == new else 'patched'}")

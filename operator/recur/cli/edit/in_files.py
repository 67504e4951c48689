"""An edit of manifests, for Git."""

import time
from typing import Any

from recur import api
from recur.cli.calendars import calendars_in_files
from recur.cli.manifests import Document, every_object, is_ours, objects_in, read_files
from recur.cli.output import Failure
from recur.cli.rewrite import rewritten
from recur.service.edit.changes import Change, Planner, job_changes
from recur.service.edit.scopes import Edit
from recur.service.jobs import identity, require_job
from recur.service.patches import Object


def edit_files(
    names: tuple[str, ...], recursive: bool, place: tuple[str, str], patch: Object, planner: Planner
) -> tuple[Edit, list[Change], str]:
    files, (namespace, name) = read_files(names, recursive), place
    jobs = [found for _, found in every_object(files) if is_ours(found, api.KIND)]
    named = [found for found in jobs if identity(found, namespace)[1] == name]
    named = [found for found in named if len(named) == 1 or identity(found, namespace) == place]
    if len(named) != 1:
        raise Failure(
            f"{', '.join(names)} must hold one RecurringJob named {name}; -n chooses among namesakes"
        )
    calendars = calendars_in_files(files, namespace)
    edit = Edit(require_job(named[0], namespace, calendars), patch, calendars, time.time(), live=False)
    by_place = {identity(found, namespace): found for found in jobs}
    changes = job_changes(edit, planner(edit, set()), lambda copy: by_place.get((edit.job.namespace, copy)))
    replacements = {id(old): [new] for old, new in changes if old}
    replacements[id(named[0])] += [new for old, new in changes if old is None]

    def change(document: Document) -> list[Any]:
        found = list(objects_in(document.root))
        if not any(id(item) in replacements for item in found):
            return [document.root]
        return [new for item in found for new in replacements.get(id(item), [item])]

    touched = [file for file in files if any(id(item) in replacements for _, item in every_object([file]))]
    return edit, changes, "---\n".join(rewritten(file, change) for file in touched)

"""Label selectors, for manifests that no API server filters."""

import re
from collections.abc import Callable

from recur.service.errors import ServiceError
from recur.service.patches import Object

_TERM = re.compile(r"(!?)\s*([\w./-]+)(?:\s*(==?|!=)\s*([\w.-]*)|\s+(in|notin)\s*\(([\w\s.,-]*)\))?")


def matcher(selector: str) -> Callable[[Object], bool]:
    terms: list[tuple[str, set[str] | None, bool]] = []
    for text in re.split(r",(?![^(]*\))", selector) if selector else ():
        match = _TERM.fullmatch(text.strip())
        if match is None:
            raise ServiceError(f"{selector!r} is not a selector such as team=billing,tier!=test")
        absent, key, sign, value, word, listed = match.groups()
        values = {value} if sign else set(listed.replace(",", " ").split()) if word else None
        terms.append((key, values, not (absent or sign == "!=" or word == "notin")))

    def matches(manifest: Object) -> bool:
        metadata = manifest.get("metadata")
        labels = metadata.get("labels") if isinstance(metadata, dict) else None
        labels = labels if isinstance(labels, dict) else {}
        return all(
            (key in labels and (values is None or str(labels[key]) in values)) == wanted
            for key, values, wanted in terms
        )

    return matches

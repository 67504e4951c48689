"""What a job does to the cluster: the `resource` and `patch` parts of a spec."""

from typing import Annotated, Any, Literal

from msgspec import Meta, field

from recur.api.base import Model
from recur.api.fields import RUNNER, Count, Duration, FieldPath, Name, Values


class Until(Model, frozen=True):
    """The field of a created object that tells how its run ended."""

    path: Annotated[FieldPath, Meta(description="The field that tells the result, such as .status.phase.")]
    succeeded: Annotated[
        tuple[Any, ...],
        Meta(min_length=1, max_length=64, description="Values of that field that mean success."),
    ]
    failed: Annotated[Values, Meta(description="Values of that field that mean failure.")] = ()
    timeout: Annotated[Duration | None, Meta(description="The run fails if there is no result by then.")] = (
        None
    )


class Resource(Model, frozen=True):
    """The object that each run creates."""

    template: Annotated[
        dict[str, Any], Meta(description="The object to create. A status in it becomes its first status.")
    ]
    service_account_name: Annotated[
        Name, Meta(description="The ServiceAccount whose rights create the object.")
    ] = RUNNER
    until: Annotated[
        Until | None, Meta(description="Keeps the run open until a field of the object tells its result.")
    ] = None
    history_limit: Annotated[
        Count | None, Meta(description="Finished objects to keep. Unset keeps them all.")
    ] = None


class Requirement(Model, frozen=True):
    """A condition on one label."""

    key: Annotated[str, Meta(max_length=317, description="The label's key.")]
    operator: Annotated[
        Literal["In", "NotIn", "Exists", "DoesNotExist"], Meta(description="How the label is compared.")
    ]
    values: Annotated[
        tuple[Annotated[str, Meta(max_length=63)], ...], Meta(max_length=64, description="For In and NotIn.")
    ] = ()


class Selector(Model, frozen=True):
    """A label selector, as in a Deployment."""

    match_labels: Annotated[
        dict[str, str], Meta(max_length=64, description="Labels that must all be present.")
    ] = field(default_factory=dict)
    match_expressions: Annotated[
        tuple[Requirement, ...], Meta(max_length=64, description="Conditions that must all hold.")
    ] = ()


class PatchTarget(Model, frozen=True):
    """The objects of the job's namespace that a patch changes."""

    api_version: Annotated[str, Meta(max_length=320, description="Their API version, such as apps/v1.")]
    kind: Annotated[str, Meta(max_length=63, description="Their kind, such as Deployment.")]
    name: Annotated[
        Annotated[str, Meta(min_length=1, max_length=253)] | None, Meta(description="The name of one object.")
    ] = None
    selector: Annotated[Selector | None, Meta(description="Selects up to 100 objects by label.")] = None


class Patch(Model, frozen=True):
    """The change that each run makes to existing objects."""

    target: Annotated[PatchTarget, Meta(description="What to patch, in the job's namespace.")]
    merge: Annotated[
        dict[str, Any], Meta(description="A JSON merge patch, with variables. It replaces lists whole.")
    ]
    subresource: Annotated[
        Literal["scale", "status", "resize"] | None, Meta(description="Patches this part of the object.")
    ] = None
    service_account_name: Annotated[
        Name, Meta(description="The ServiceAccount whose rights make the patch.")
    ] = RUNNER

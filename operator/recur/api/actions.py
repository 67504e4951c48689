"""What a job does: the `http` and `resource` parts of a spec."""

from typing import Annotated, Any

from msgspec import UNSET, Meta, UnsetType

from recur.api.base import Model
from recur.api.fields import MAX_BODY, Count, Duration, Name

Url = Annotated[str, Meta(max_length=8192)]
HeaderValue = Annotated[str, Meta(max_length=16384)]
Body = Annotated[str, Meta(max_length=MAX_BODY)]


class SecretKeyRef(Model, frozen=True):
    """One key of a Secret in the job's namespace."""

    name: Annotated[Name, Meta(description="A Secret in the job's namespace.")]
    key: Annotated[str, Meta(min_length=1, max_length=253, description="A key of that Secret.")]


class SecretRef(Model, frozen=True):
    """A whole Secret in the job's namespace."""

    name: Annotated[Name, Meta(description="A Secret in the job's namespace.")]


class ValueFrom(Model, frozen=True):
    """A value that is read from a Secret."""

    secret_key_ref: Annotated[SecretKeyRef, Meta(description="The Secret key that holds the value.")]


class Header(Model, frozen=True):
    """One header of a request."""

    name: Annotated[str, Meta(min_length=1, max_length=256, description="The header's name.")]
    value: Annotated[HeaderValue | None, Meta(description="Its value, in which variables are expanded.")] = (
        None
    )
    value_from: Annotated[ValueFrom | None, Meta(description="Its value, from a Secret.")] = None


class Tls(Model, frozen=True):
    """The certificates that a request trusts and presents."""

    ca_secret_ref: Annotated[
        SecretKeyRef | None, Meta(description="PEM certificates to trust in place of the system's.")
    ] = None
    client_cert_secret_ref: Annotated[
        SecretRef | None, Meta(description="A Secret with tls.crt and tls.key, for mutual TLS.")
    ] = None


class Http(Model, frozen=True):
    """The request that each run sends."""

    url: Annotated[
        Url | None,
        Meta(description="Where to send. A host without a dot is a Service in the job's namespace."),
    ] = None
    url_from: Annotated[ValueFrom | None, Meta(description="The URL, from a Secret.")] = None
    method: Annotated[str, Meta(max_length=16, description="The request's method.")] = "POST"
    headers: Annotated[tuple[Header, ...], Meta(max_length=64, description="Headers to send.")] = ()
    body: Annotated[Body | None, Meta(description="A text body of up to 64 KiB.")] = None
    json: Annotated[Any | UnsetType, Meta(description="Any value, sent as a JSON body.")] = UNSET
    timeout: Annotated[Duration, Meta(description="The time allowed for the whole exchange, 1h at most.")] = (
        "120s"
    )
    signing_secret_ref: Annotated[
        SecretKeyRef | None, Meta(description="A key with which to sign requests as Standard Webhooks.")
    ] = None
    tls: Annotated[Tls | None, Meta(description="A private CA and a client certificate.")] = None


class Until(Model, frozen=True):
    """The field of a created object that tells how its run ended."""

    path: Annotated[
        str, Meta(max_length=512, description="The field that tells the result, such as .status.phase.")
    ]
    succeeded: Annotated[
        tuple[Any, ...],
        Meta(min_length=1, max_length=64, description="Values of that field that mean success."),
    ]
    failed: Annotated[
        tuple[Any, ...], Meta(max_length=64, description="Values of that field that mean failure.")
    ] = ()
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
    ] = "recur-runner"
    until: Annotated[
        Until | None, Meta(description="Keeps the run open until a field of the object tells its result.")
    ] = None
    history_limit: Annotated[
        Count | None, Meta(description="Finished objects to keep. Unset keeps them all.")
    ] = None

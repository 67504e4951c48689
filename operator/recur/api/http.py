"""The `http` part of a spec."""

from typing import Annotated, Any

from msgspec import UNSET, Meta, UnsetType, field

from recur.api.base import Model
from recur.api.fields import MAX_BODY, RUNNER, Duration, FieldPath, Name, Values

Url = Annotated[str, Meta(max_length=8192)]
HeaderValue = Annotated[str, Meta(max_length=16384)]
Body = Annotated[str, Meta(max_length=MAX_BODY)]
Word = Annotated[str, Meta(min_length=1, max_length=1024)]
Fields = Annotated[dict[str, str], Meta(max_length=256)]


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
    server_name: Annotated[
        Name | None, Meta(description="The name that the receiver's certificate has, if not the URL's host.")
    ] = None


class BasicAuth(Model, frozen=True):
    """A user name and a password."""

    secret_ref: Annotated[SecretRef, Meta(description="A Secret with the keys username and password.")]


class OAuth2(Model, frozen=True):
    """An OAuth2 client, which gets its tokens by the client credentials grant."""

    token_url: Annotated[Url, Meta(description="The authorization server's token endpoint.")]
    client_secret_ref: Annotated[SecretKeyRef, Meta(description="The Secret key with the client's secret.")]
    client_id: Annotated[Word | None, Meta(description="The client's id.")] = None
    client_id_from: Annotated[ValueFrom | None, Meta(description="The client's id, from a Secret.")] = None
    scopes: Annotated[tuple[Word, ...], Meta(max_length=64, description="The scopes to ask for.")] = ()
    params: Annotated[
        Fields, Meta(description="More fields for the token request, such as audience or resource.")
    ] = field(default_factory=dict)


class ServiceAccountToken(Model, frozen=True):
    """A short-lived token that the cluster signs, and that only the receiver accepts."""

    audience: Annotated[Word, Meta(description="Whom the token is for. It cannot be the API server.")]
    service_account_name: Annotated[Name, Meta(description="The ServiceAccount that the token names.")] = (
        RUNNER
    )


class Auth(Model, frozen=True):
    """How a request proves who sends it."""

    basic: Annotated[BasicAuth | None, Meta(description="A user name and a password.")] = None
    oauth2: Annotated[
        OAuth2 | None, Meta(description="A bearer token from the OAuth2 client credentials grant.")
    ] = None
    service_account_token: Annotated[
        ServiceAccountToken | None, Meta(description="A bearer token of a ServiceAccount.")
    ] = None


class Expect(Model, frozen=True):
    """The answer that means success."""

    status: Annotated[
        tuple[Annotated[int, Meta(ge=200, le=599)], ...],
        Meta(max_length=400, description="The statuses that mean success. Unset: any 2xx."),
    ] = ()
    path: Annotated[FieldPath | None, Meta(description="A field of the JSON body to check, such as .ok.")] = (
        None
    )
    succeeded: Annotated[Values, Meta(description="Values of that field that mean success.")] = ()


class Poll(Model, frozen=True):
    """How to follow work that goes on after a 202."""

    path: Annotated[
        FieldPath | None,
        Meta(description="A field of the JSON body that tells the result. Unset: the status tells it."),
    ] = None
    succeeded: Annotated[Values, Meta(description="Values of that field that mean success.")] = ()
    failed: Annotated[Values, Meta(description="Values of that field that mean failure.")] = ()
    interval: Annotated[
        Duration | None, Meta(description="The least wait between polls. Unset: Retry-After, or else 5s.")
    ] = None
    timeout: Annotated[Duration, Meta(description="The run fails if there is no result by then.")] = "24h"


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
    form: Annotated[Fields | None, Meta(description="Fields to send as a URL-encoded form.")] = None
    auth: Annotated[Auth | None, Meta(description="One of basic, oauth2 and serviceAccountToken.")] = None
    follow_redirects: Annotated[
        bool, Meta(description="Follows up to five redirects. Credentials stay with the first origin.")
    ] = False
    expect: Annotated[Expect | None, Meta(description="What counts as success, in place of any 2xx.")] = None
    poll: Annotated[
        Poll | None, Meta(description="Keeps the run open after a 202, and polls the answer's location.")
    ] = None
    timeout: Annotated[Duration, Meta(description="The time allowed for the whole exchange, 1h at most.")] = (
        "120s"
    )
    signing_secret_ref: Annotated[
        SecretKeyRef | None, Meta(description="A key with which to sign requests as Standard Webhooks.")
    ] = None
    tls: Annotated[Tls | None, Meta(description="A private CA, a client certificate and a server name.")] = (
        None
    )

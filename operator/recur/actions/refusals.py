"""Why the API server refused a request about a run's object. Pure.

Authorization, quotas and admission all answer with the reason Forbidden. The Status object's details tell
most of them apart.
"""

from recur.kube.client import ApiError


def is_unauthorized(error: ApiError, verb: str, plural: str) -> bool:
    """Whether the user lacks the right to `verb` the resource, as opposed to admission refusing it.

    A create is authorized before its body is read, so that refusal names no object, whereas admission's
    does. A webhook's refusal has no details, and an admission policy's has causes.
    """
    details = error.details
    if error.reason != "Forbidden" or details.kind != plural or details.causes:
        return False
    return verb != "create" or not details.name


def is_impersonation_refused(error: ApiError, account: str) -> bool:
    details = error.details
    return error.reason == "Forbidden" and (details.kind, details.name) == ("serviceaccounts", account)


def is_over_quota(error: ApiError) -> bool:
    """This is the only match on a message's text.

    A ResourceQuota's refusal has the same reason and details as those of Pod Security and LimitRange. A
    webhook that enforces a quota in the same words counts too.
    """
    return "exceeded quota" in str(error) or "status unknown for quota" in str(error)


def is_infrastructure_error(error: ApiError, plural: str) -> bool:
    """Whether a create failed for a reason that is no fault of its template."""
    return (
        error.retryable
        or error.status == 409
        or any(cause.reason == "NamespaceTerminating" for cause in error.details.causes)
        or is_unauthorized(error, "create", plural)
        or is_over_quota(error)
    )


def how_to_grant(namespace: str, account: str, verb: str, group: str, plural: str, subresource: str) -> str:
    """Names the right that a ServiceAccount lacks, with the commands that grant it."""
    resource = plural + (f".{group}" if group else "") + (f"/{subresource}" if subresource else "")
    role = "-".join(filter(None, (account, verb, plural, subresource)))
    return (
        f"ServiceAccount {account} may not {verb} {resource}. To allow it:"
        f" kubectl -n {namespace} create role {role} --verb={verb} --resource={resource} &&"
        f" kubectl -n {namespace} create rolebinding {role} --role={role}"
        f" --serviceaccount={namespace}:{account}"
    )

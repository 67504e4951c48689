"""Reads and merges kubeconfig files by kubectl's rules, and picks a context's cluster and user."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct

from recur.settings import Unusable
from recur.yamlread import Unreadable, documents

_SECTIONS = ("cluster", "user", "context")


class Named(Struct):
    """An item of a list of variables or extensions."""

    name: str
    value: str = ""
    extension: Any = None


class Plugin(Struct, rename="camel"):
    """A user's `exec`: a program that prints credentials."""

    command: str
    api_version: str = ""
    args: tuple[str, ...] = ()
    env: tuple[Named, ...] = ()
    install_hint: str = ""
    provide_cluster_info: bool = False
    interactive_mode: str = "IfAvailable"


class AuthProvider(Struct):
    """The forerunner of `exec`."""

    name: str
    config: dict[str, str] = {}


class Cluster(Struct, rename="kebab"):
    """Where an API server is, and how it is verified."""

    server: str = ""
    tls_server_name: str = ""
    insecure_skip_tls_verify: bool = False
    certificate_authority: str = ""
    certificate_authority_data: str = ""
    proxy_url: str = ""
    disable_compression: bool = False
    extensions: tuple[Named, ...] = ()


class User(Struct, rename="kebab"):
    """Credentials, and whom to impersonate with them."""

    token: str = ""
    token_file: str = msgspec.field(default="", name="tokenFile")
    client_certificate: str = ""
    client_certificate_data: str = ""
    client_key: str = ""
    client_key_data: str = ""
    username: str = ""
    password: str = ""
    exec: Plugin | None = None
    auth_provider: AuthProvider | None = None
    as_user: str = msgspec.field(default="", name="as")
    as_uid: str = ""
    as_groups: tuple[str, ...] = ()
    as_user_extra: dict[str, tuple[str, ...]] = {}


class _ContextEntry(Struct):
    """A context as the file has it, with the names of its cluster and user."""

    cluster: str = ""
    user: str = ""
    namespace: str = ""


class Context(NamedTuple):
    """A context with the entries that it names. Their paths are absolute."""

    name: str
    cluster: Cluster
    user: User
    namespace: str


def search_path(explicit: str | None, environ: Mapping[str, str]) -> list[str]:
    """The files to merge: the one given by --kubeconfig, those in KUBECONFIG, or the default."""
    if explicit:
        return [explicit]
    listed = [name for name in environ.get("KUBECONFIG", "").split(os.pathsep) if name]
    return listed or [os.path.expanduser("~/.kube/config")]


def load(files: Sequence[str], context_name: str | None) -> Context | None:
    """The named context, or else the current one. None if there is no current one.

    The first file to define a name or `current-context` wins, and files that do not exist are passed over.
    """
    entries: dict[tuple[str, str], tuple[str, Any]] = {}
    for file in files:
        current, own = _read(file)
        context_name = context_name or current
        entries = {key: (file, entry) for key, entry in own.items()} | entries
    if not context_name:
        return None

    def find[T](section: str, name: str, model: type[T]) -> tuple[T, Path]:
        if (section, name) not in entries:
            raise Unusable(f"the kubeconfig ({os.pathsep.join(files)}) has no {section} {name!r}")
        file, entry = entries[section, name]
        try:
            return msgspec.convert(_without_nulls(entry), model), Path(os.path.abspath(file)).parent
        except msgspec.ValidationError as error:
            raise Unusable(f"{file}: {section} {name!r}: {error}") from None

    context, _ = find("context", context_name, _ContextEntry)
    cluster, folder = find("cluster", context.cluster, Cluster)
    _resolve(cluster, folder, "certificate_authority")
    user, folder = find("user", context.user, User) if context.user else (User(), folder)
    _resolve(user, folder, "token_file", "client_certificate", "client_key")
    if user.exec and os.sep in user.exec.command:  # a bare name is looked up on the PATH
        _resolve(user.exec, folder, "command")
    return Context(context_name, cluster, user, context.namespace)


def _read(file: str) -> tuple[str, dict[tuple[str, str], Any]]:
    """A file's current context, and its entries by section and name."""
    try:
        first = next(documents(Path(file).read_text("utf-8-sig")), None)
        content = msgspec.convert((first and first[0]) or {}, dict[str, Any])
        entries = {}
        for section in _SECTIONS:
            for item in msgspec.convert(content.get(f"{section}s") or [], list[dict[str, Any]]):
                name = msgspec.convert(item.get("name") or "", str)
                if (section, name) in entries:
                    raise Unusable(f"{file}: has two {section}s named {name!r}")
                entries[section, name] = item.get(section) or {}
        return msgspec.convert(content.get("current-context") or "", str), entries
    except FileNotFoundError:
        return "", {}
    except OSError as error:
        raise Unusable(f"{file}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise Unusable(f"{file}: is not UTF-8 text; save it as UTF-8") from None
    except Unreadable as error:
        raise Unusable(f"{file}:{error.line}: {error}") from None
    except msgspec.ValidationError as error:
        raise Unusable(f"{file}: is not a kubeconfig: {error}") from None


def _without_nulls(entry: Any) -> Any:
    """kubectl writes `args: null` for what is not set."""
    if not isinstance(entry, dict):
        return entry
    return {key: _without_nulls(value) for key, value in entry.items() if value is not None}


def _resolve(entry: Struct, folder: Path, *fields: str) -> None:
    """A relative path starts from the folder of the file that defines the entry."""
    for field in fields:
        if path := getattr(entry, field):
            setattr(entry, field, os.path.normpath(folder / path))

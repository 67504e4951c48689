"""Runs a kubeconfig's exec plugin, by the ExecCredential protocol."""

import asyncio
import base64
import contextlib
import os
import subprocess
from datetime import datetime
from typing import Any

import msgspec

from recur.kube.kubeconfig import Cluster, Plugin
from recur.settings import Unusable

_GROUP = "client.authentication.k8s.io"
_VERSIONS = f"{_GROUP}/v1", f"{_GROUP}/v1beta1"
_TIMEOUT = 900  # seconds; long enough for someone to sign in with a device code


class Issued(msgspec.Struct, rename="camel"):
    """The credentials that a plugin prints."""

    token: str = ""
    client_certificate_data: str = ""
    client_key_data: str = ""
    expiration_timestamp: datetime | None = None


class _Output(msgspec.Struct, rename="camel"):
    """The ExecCredential object that a plugin prints."""

    api_version: str
    status: Issued


async def run(plugin: Plugin, cluster: Cluster, authorities: bytes | None) -> Issued:
    """The plugin shares this process's standard error, and its terminal if there is one, for prompts."""
    name = f"the exec plugin {plugin.command}"
    if plugin.api_version not in _VERSIONS:
        raise Unusable(f"{name} has apiVersion {plugin.api_version!r}; use {' or '.join(_VERSIONS)}")
    interactive = plugin.interactive_mode != "Never" and os.isatty(0)
    if plugin.interactive_mode == "Always" and not interactive:
        raise Unusable(f"{name} has interactiveMode Always, but standard input is not a terminal")
    spec: dict[str, Any] = {"interactive": interactive}
    if plugin.provide_cluster_info:
        spec["cluster"] = _cluster_info(cluster, authorities)
    request = {"kind": "ExecCredential", "apiVersion": plugin.api_version, "spec": spec}
    env = os.environ | {variable.name: variable.value for variable in plugin.env}
    env["KUBERNETES_EXEC_INFO"] = msgspec.json.encode(request).decode()
    try:
        child = await asyncio.create_subprocess_exec(
            plugin.command,
            *plugin.args,
            stdin=None if interactive else subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            env=env,
        )
    except OSError as error:
        hint = " ".join(plugin.install_hint.split())
        raise Unusable(f"cannot start {name}: {error.strerror}. {hint}".strip()) from None
    try:
        async with asyncio.timeout(_TIMEOUT):
            printed, _ = await child.communicate()
    except TimeoutError:
        raise Unusable(f"{name} did not finish within {_TIMEOUT // 60} minutes") from None
    finally:
        with contextlib.suppress(ProcessLookupError):
            child.kill()
    if child.returncode:
        raise Unusable(f"{name} failed with exit code {child.returncode}")
    return _issued(name, plugin, printed)


def _cluster_info(cluster: Cluster, authorities: bytes | None) -> dict[str, Any]:
    info = {
        "server": cluster.server,
        "tls-server-name": cluster.tls_server_name,
        "insecure-skip-tls-verify": cluster.insecure_skip_tls_verify,
        "certificate-authority-data": base64.b64encode(authorities or b"").decode(),
        "proxy-url": cluster.proxy_url,
        "disable-compression": cluster.disable_compression,
    }
    config = next((item.extension for item in cluster.extensions if item.name == f"{_GROUP}/exec"), None)
    return {key: value for key, value in info.items() if value} | {"config": config}


def _issued(name: str, plugin: Plugin, printed: bytes) -> Issued:
    try:
        output = msgspec.json.decode(printed, type=_Output)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:  # neither quotes what was printed
        raise Unusable(f"{name} printed no ExecCredential: {error}") from None
    if output.api_version != plugin.api_version:
        raise Unusable(f"{name} answered in {output.api_version}, but is set up for {plugin.api_version}")
    issued = output.status
    if not issued.token and not (issued.client_certificate_data and issued.client_key_data):
        raise Unusable(f"{name} printed neither a token nor a certificate with its key")
    return issued

"""The CLI and the operator pick the same cluster, user and namespace as kubectl, and trust what it trusts.

No user here has any right, so the API server's refusal tells whom it saw, and in which namespace.
"""

import json
import os
import pty
import re
import subprocess
import sys
from base64 import b64encode

import pytest

from e2e.harness.certificates import Authority
from e2e.harness.cluster import Cluster
from e2e.harness.front import Tunnel
from e2e.harness.operator import RECUR, clean_environment
from e2e.harness.process import free_port
from e2e.harness.tools import tool

EXEC = "client.authentication.k8s.io/v1"
USERS = Authority("users")
ROOT = Authority("root")
# Each signs the certificate that the API server shows for the name NAME.test.
SIGNERS = {
    "cluster": ROOT,
    "no-key-ids": Authority("old", key_identifiers=False),
    "intermediate": Authority("intermediate", parent=ROOT),
    "rsa-1024": Authority("small", rsa_bits=1024),
}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("kubeconfig")
    (folder / "users.pem").write_bytes(USERS.pem)
    flags = [f"--client-ca-file={folder}/users.pem"]
    for name, signer in SIGNERS.items():
        (folder / f"{name}.pem").write_bytes(b"".join(signer.issue(f"{name}.test")))
        flags.append(f"--tls-sni-cert-key={folder}/{name}.pem,{folder}/{name}.pem:{name}.test")
    with Cluster(folder, controllers=False, flags=flags) as cluster:
        cluster.tokens = {}
        for name in ("alice", "bob"):
            cluster.kubectl("create", "serviceaccount", name)
            cluster.tokens[name] = cluster.service_account_token("default", name)
        yield cluster


class Home:
    """A folder with kubeconfig files, in which both programs are run."""

    def __init__(self, server, folder):
        self.server, self.folder = server, folder
        self.cluster = {"server": server.url, "certificate-authority": str(server.folder / "ca.pem")}

    def write(self, name, content):
        file = self.folder / name
        file.parent.mkdir(exist_ok=True)
        file.write_text(content if isinstance(content, str) else json.dumps(content))
        return file

    def config(self, file, user="alice", name="main", cluster=None, **context):
        """One context, whose cluster and user have its name. `user` is an entry, or the owner of a token."""
        user = {"token": self.server.tokens[user]} if isinstance(user, str) else user
        content = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": name,
            "clusters": [{"name": name, "cluster": cluster or self.cluster}],
            "users": [{"name": name, "user": user}],
            "contexts": [{"name": name, "context": {"cluster": name, "user": name} | context}],
        }
        return self.write(file, content)

    def plugin(self, code="", status=None, **entry):
        """A kubeconfig whose exec plugin runs `code` and then prints `status`."""
        status = status or {"token": self.server.tokens["bob"]}
        printed = json.dumps({"apiVersion": EXEC, "kind": "ExecCredential", "status": status})
        script = f"#!{sys.executable}\nimport json, os, sys\n{code}\nprint({printed!r})\n"
        self.write("inner/login", script).chmod(0o755)
        user = {"exec": {"apiVersion": EXEC, "command": "./login", "interactiveMode": "IfAvailable"} | entry}
        return self.config("inner/config", user)

    def run(self, command, files, env=None, stdin=subprocess.DEVNULL):
        own = {"HOME": str(self.folder), "KUBECONFIG": os.pathsep.join(map(str, files))}
        own["KUBECACHEDIR"] = str(self.server.folder / "cache")
        env = clean_environment() | own | (env or {})
        done = subprocess.run(command, cwd=self.folder, env=env, stdin=stdin, capture_output=True, text=True)
        assert done.returncode == 1 and "Traceback" not in done.stderr, done.stderr
        return done.stderr

    def both(self, *files, flags=(), **options):
        """What kubectl and the CLI say when asked for a job."""
        commands = [tool("kubectl"), "get", "recurringjobs", "job"], [RECUR, "history", "job"]
        return [self.run([*command, *flags], files, **options) for command in commands]

    def seen(self, *files, **options):
        """The user and the namespace, on which both agree."""
        kubectl, recur = map(identity, self.both(*files, **options))
        assert recur == kubectl
        return recur


def identity(message):
    found = re.search(r'User "(?:.*?:)*([^":]+)" cannot .* in the namespace "(.*?)"', message)
    assert found, message
    return found.groups()


@pytest.fixture
def home(server, tmp_path):
    return Home(server, tmp_path)


def test_the_first_file_with_a_current_context_wins(home):
    staging = home.config("staging", "alice", "staging", namespace="staging")
    prod = home.config("prod", "bob", "prod", namespace="prod")
    assert home.seen(staging, prod) == ("alice", "staging")
    assert home.seen(prod, staging) == ("bob", "prod")
    assert home.seen("absent", home.write("empty", ""), "", staging, prod) == ("alice", "staging")
    assert home.seen(home.write("pick", "current-context: prod\n"), staging, prod) == ("bob", "prod")
    assert home.seen(staging, prod, flags=["--context=prod"]) == ("bob", "prod")
    assert home.seen(staging, prod, flags=["-n", "other"]) == ("alice", "other")
    assert home.seen(staging, flags=["--kubeconfig=prod"]) == ("bob", "prod")


def test_the_first_file_to_define_a_name_wins_whole(home):
    elsewhere = home.cluster | {"server": f"https://127.0.0.1:{free_port()}"}
    second = home.config("second", {"token": "x", "as": "carol"}, cluster=elsewhere, namespace="second")
    assert home.seen(home.config("first"), second) == ("alice", "default")


def test_without_kubeconfig_the_file_in_home_is_used(home):
    home.config(".kube/config", "bob", namespace="home")
    assert home.seen() == ("bob", "home")


def test_the_operator_picks_as_kubectl_does(home):
    files = home.config("a", "alice", "a"), home.config("b", "bob", "b")
    env = {"RECUR_MONGODB_URI": f"mongodb://127.0.0.1:{free_port()}", "RECUR_NAMESPACES": "shop"}
    assert identity(home.run([RECUR, "operator"], files, env)) == ("alice", "shop")


def test_a_file_saved_on_windows_is_read(home):
    file = home.config("config")
    file.write_bytes(
        b"\xef\xbb\xbf" + json.dumps(json.loads(file.read_text()), indent=2).encode().replace(b"\n", b"\r\n")
    )
    assert home.seen(file) == ("alice", "default")


def test_impersonation(home):
    user = {"token": home.server.token, "as": "carol", "as-uid": "7", "as-user-extra": {"a/b": ["c"]}}
    assert home.seen(home.config("config", user)) == ("carol", "default")
    kubectl, recur = home.both(home.config("config", user | {"as-groups": ["x", "system:masters"]}))
    assert "not found" in kubectl and "there is no RecurringJob" in recur


def test_a_token_file_beside_the_kubeconfig_wins_over_a_token(home):
    home.write("inner/token", home.server.tokens["bob"] + "\n")
    user = {"token": home.server.tokens["alice"], "tokenFile": "token"}
    assert home.seen(home.config("inner/config", user)) == ("bob", "default")


def test_client_certificates(home):
    key, certificate = USERS.issue("dave")
    inline = {
        "client-key-data": b64encode(key).decode(),
        "client-certificate-data": b64encode(certificate).decode(),
    }
    assert home.seen(home.config("config", inline)) == ("dave", "default")
    home.write("inner/dave.pem", (certificate + key).decode())
    files = dict.fromkeys(["client-key", "client-certificate"], "dave.pem")
    assert home.seen(home.config("inner/config", files)) == ("dave", "default")
    issued = {"clientKeyData": key.decode(), "clientCertificateData": certificate.decode()}
    assert home.seen(home.plugin(status=issued)) == ("dave", "default")


def test_a_plugin_gets_what_kubectl_gives_it_and_its_prompt_is_shown(home):
    code = "print('Visit the page', sys.argv[1:], os.environ['TEAM'], file=sys.stderr)\n"
    code += (
        "print(json.dumps(json.loads(os.environ['KUBERNETES_EXEC_INFO']), sort_keys=True), file=sys.stderr)"
    )
    env = [{"name": "TEAM", "value": "ops"}]
    kubectl, recur = home.both(home.plugin(code, args=["a b"], env=env, provideClusterInfo=True))
    assert recur.splitlines()[:2] == kubectl.splitlines()[:2]
    assert recur.startswith("Visit the page ['a b'] ops") and home.server.url in recur
    assert identity(recur) == identity(kubectl) == ("bob", "default")


def test_a_plugin_can_ask_at_the_terminal(home):
    file = home.plugin("assert input() == '1234'", interactiveMode="Always")
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"1234\n1234\n")
    assert home.seen(file, stdin=terminal) == ("bob", "default")
    os.close(keyboard), os.close(terminal)
    assert "not a terminal" in home.both(file)[1]


@pytest.mark.parametrize(
    ("plugin", "words"),
    [
        ({"code": "sys.exit('the session has expired')"}, "the session has expired"),
        ({"command": "no-such-login", "installHint": "Install it with brew"}, "Install it with brew"),
        ({"code": "print('hello'); sys.exit()"}, ""),
        ({"status": {"token": ""}}, ""),
        ({"apiVersion": "client.authentication.k8s.io/v1alpha1"}, "v1alpha1"),
    ],
)
def test_a_plugin_that_fails_ends_the_command(home, plugin, words):
    kubectl, recur = home.both(home.plugin(**plugin))
    assert words in kubectl and words in recur
    assert "exec plugin" in recur and "anonymous" not in recur


@pytest.mark.parametrize(
    ("user", "words"),
    [
        ({}, "has no credentials"),
        ({"auth-provider": {"name": "gcp"}}, "auth-provider gcp is not supported"),
        ({"auth-provider": {"name": "oidc", "config": {"id-token": "a.b.c"}}}, "no valid id-token"),
        ({"tokenFile": "absent"}, "cannot read tokenFile"),
        ({"token": "x", "as-groups": ["a"]}, "without as"),
        ({"client-certificate-data": "AAAA"}, "not usable PEM"),
        ({"token": "wrong"}, "Unauthorized"),
    ],
)
def test_what_cannot_be_used_is_refused_by_name(home, user, words):
    assert words in home.run([RECUR, "history", "job"], [home.config("config", user)])


def test_a_context_that_is_not_defined_is_refused_by_name(home):
    for message in home.both(home.config("config"), flags=["--context=prdo"]):
        assert "prdo" in message


@pytest.mark.parametrize("scheme", ["http", "socks5"])
@pytest.mark.parametrize("source", ["proxy-url", "HTTPS_PROXY", "https_proxy"])
def test_proxies(home, scheme, source):
    cluster = {"server": "https://cluster.test", "certificate-authority-data": b64encode(ROOT.pem).decode()}
    with Tunnel(home.server.port) as tunnel:
        url, unused = f"{scheme}://127.0.0.1:{tunnel.port}", f"http://127.0.0.1:{free_port()}"
        env = {"HTTPS_PROXY": unused} if source == "proxy-url" else {source: url, "ALL_PROXY": unused}
        cluster |= {"proxy-url": url} if source == "proxy-url" else {}
        assert home.seen(home.config("config", cluster=cluster), env=env) == ("alice", "default")
    assert set(tunnel.asked) == {(scheme, "cluster.test")}


def trusting(home, name, authority):
    trust = {"tls-server-name": f"{name}.test", "certificate-authority-data": b64encode(authority).decode()}
    return home.config("config", cluster={"server": home.server.url} | trust)


@pytest.mark.parametrize("name", SIGNERS)
def test_the_certificates_that_kubectl_accepts(home, name):
    bundle = "# Autorité\n".encode() + USERS.pem + SIGNERS[name].pem
    assert home.seen(trusting(home, name, bundle)) == ("alice", "default")


def test_the_certificates_that_kubectl_refuses(home):
    for name, authority in (("cluster", USERS), ("unknown", ROOT)):
        kubectl, recur = home.both(trusting(home, name, authority.pem))
        assert "x509" in kubectl and "is not trusted" in recur
    unverified = {"server": home.server.url, "insecure-skip-tls-verify": True}
    assert home.seen(home.config("config", cluster=unverified)) == ("alice", "default")


def test_a_plugin_is_asked_again_when_its_certificate_has_expired(home):
    """The second certificate needs a new connection, on which the server sees another user."""
    script = """
import asyncio
from recur.kube.client import Kube

async def main():
    kube = await Kube.connect()
    for _ in range(2):
        review = await kube.request("POST", "/apis/authentication.k8s.io/v1/selfsubjectreviews", {})
        print(review["status"]["userInfo"]["username"])
        await asyncio.sleep(1.2)
    await kube.close()

asyncio.run(main())
"""
    answers = []
    for name in ("first", "second"):
        key, certificate = USERS.issue(name)
        status = {"clientKeyData": key.decode(), "clientCertificateData": certificate.decode()}
        status["expirationTimestamp"] = "2020-01-01T00:00:00Z"
        answers.append(json.dumps({"apiVersion": EXEC, "kind": "ExecCredential", "status": status}))
    code = f"print({answers!r}[os.path.exists('asked')]); open('asked', 'w'); sys.exit()"
    env = clean_environment() | {"KUBECONFIG": str(home.plugin(code))}
    assert (
        subprocess.check_output([sys.executable, "-c", script], env=env, cwd=home.folder).split()[-1]
        == b"second"
    )

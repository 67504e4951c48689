"""Builds Recur's images, and equivalents of the public ones that the chart pulls, without a registry."""

import hashlib
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from e2e.harness.released import checkout
from e2e.harness.tools import CACHE, ROOT, installed

FOLDER = CACHE / "node-images-python-3.15"
PYTHON = "docker.io/library/python:3.15-slim"
PAUSE = "localhost/pause:1"
MONGODB_8 = "docker.io/library/mongo:8.0"
RELEASED = "localhost/recur:released"
# The names under which the node knows each image. Those of `recur` are the chart's and the manual's.
NAMES = {
    "python": [PYTHON, "docker.io/library/busybox:1", "docker.io/library/python:3.11-slim"],  # 0.1.0's chart
    "pause": [PAUSE],
    "mongo-7": ["docker.io/library/mongo:7.0"],
    "mongo-8": [MONGODB_8],
    "released": [RELEASED],
    "recur": [
        f"docker.io/{name}/recur:{tag}" for name in ("library", "my-registry") for tag in ("0.1.0", "NEW_TAG")
    ],
}
_MONGOSH = "mongosh@2.12.0"


def archive(name):
    return FOLDER / f"{name}.tar"


def _buildah(*arguments):
    store = [f"--root={FOLDER}/store", f"--runroot={FOLDER}/run", "--storage-driver=vfs"]
    return subprocess.check_output(["buildah", *store, *map(str, arguments)], text=True).strip()


def _python(container):
    with tempfile.TemporaryDirectory(dir=FOLDER) as tree:
        Path(tree).chmod(0o755)
        packages = "--include=ca-certificates"
        command = ["debootstrap", "--variant=minbase", packages, "bookworm", tree]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        shutil.rmtree(f"{tree}/var/cache/apt")
        _buildah("add", "--quiet", container, tree, "/")
    for part in ("bin", "lib"):
        _buildah("add", "--quiet", container, installed("python-3.15") / part, f"/usr/local/{part}")
    trust = "--env=SSL_CERT_FILE=/etc/ssl/certs/ca-certificates.crt"  # its own is outside the image
    _buildah("config", "--env=PATH=/usr/local/bin:/usr/bin:/bin", trust, container)


def _pause(container):
    _buildah("config", '--entrypoint=["/bin/sleep", "infinity"]', container)


def _mongo(container, version):
    """mongod and its clients. Like the chart, this has no use for the official image's entry point."""
    clients, shell = installed("mongodb-clients"), FOLDER / "mongosh"
    if not (shell / "bin/mongosh").exists():
        npm = ["npm", "install", "--global", f"--prefix={shell}", "--ignore-scripts", "--omit=optional"]
        path = {"PATH": f"{clients}/bin:{os.environ['PATH']}"}
        subprocess.run([*npm, "--silent", _MONGOSH], env=os.environ | path, check=True)
    for name, prefix in (("server", installed(f"mongodb-{version}")), ("clients", clients), ("shell", shell)):
        for part in ("bin", "lib"):
            _buildah("add", "--quiet", container, prefix / part, f"/opt/{name}/{part}")
    path = "--env=PATH=/usr/bin:/opt/server/bin:/opt/clients/bin:/opt/shell/bin"
    _buildah("config", path, "--env=OPENSSL_CONF=/dev/null", container)  # its own is outside the image


def _derive(name, base, change, *arguments):
    if not archive(name).exists():
        print(f"Building the image {name}", flush=True)
        container = _buildah("from", "--pull-never", base)
        change(container, *arguments)
        _buildah("commit", "--quiet", "--rm", container, f"localhost/{name}")
        _export(name)


def _build(name, source):
    """Builds a checkout's Dockerfile, unless nothing that goes into it has changed."""
    files = [source / "Dockerfile", source / "pyproject.toml", *source.glob("requirements/*")]
    files += [file for file in source.glob("operator/**/*") if file.is_file() and file.suffix != ".pyc"]
    digest = hashlib.sha256(b"".join(file.read_bytes() for file in sorted(files))).hexdigest()
    built = FOLDER / f"{name}.sha256"
    if not (built.exists() and built.read_text() == digest):
        print(f"Building the image {name}", flush=True)
        trust = "--volume=/etc/ssl/certs:/etc/ssl/certs:ro"  # pip trusts what this machine does
        base = "--build-arg=BASE_IMAGE=localhost/python"
        options = ["--quiet", "--pull-never", "--isolation=chroot", f"--tag=localhost/{name}"]
        _buildah("build", *options, trust, base, source)
        _export(name)
        _buildah("rmi", f"localhost/{name}")
        built.write_text(digest)


def _export(name):
    partial = FOLDER / "partial.tar"
    partial.unlink(missing_ok=True)
    target = f"docker-archive:{partial}:{NAMES[name][0]}"
    _buildah("push", "--quiet", "--disable-compression", f"localhost/{name}", target)
    partial.replace(archive(name))


def build_all():
    FOLDER.mkdir(parents=True, exist_ok=True)
    _derive("python", "scratch", _python)
    _derive("pause", "localhost/python", _pause)
    for version in (7, 8):
        _derive(f"mongo-{version}", "localhost/python", _mongo, version)
    _build("released", checkout())
    _build("recur", ROOT)

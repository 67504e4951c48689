"""`make release`: builds the wheel, the packaged chart, install.yaml, an SBOM and their checksums."""

import argparse
import hashlib
import re
import shutil
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

from e2e.harness.tools import ROOT, tool

VERSION = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
_NAMESPACE = "apiVersion: v1\nkind: Namespace\nmetadata:\n  name: recur\n"
_HELM_LINE = re.compile(
    r"^ *(# Source: |helm\.sh/chart: |app\.kubernetes\.io/managed-by: ).*\n", re.MULTILINE
)


def _run(*command: str | Path) -> str:
    return subprocess.check_output(command, cwd=ROOT, text=True)


def _package_chart(folder: Path, image: str | None) -> Path:
    with tempfile.TemporaryDirectory() as scratch:
        chart = shutil.copytree(ROOT / "charts/recur", Path(scratch, "recur"))
        if image:
            values = chart / "values.yaml"
            values.write_text(re.sub(r"(?<=\n  repository: ).*", image, values.read_text(), count=1))
        _run(tool("helm"), "package", chart, "--destination", folder)
    return folder / f"recur-{VERSION}.tgz"


def build(folder: Path, image: str | None) -> None:
    """`image` is the repository that the chart and install.yaml name."""
    folder.mkdir(parents=True, exist_ok=True)
    chart, plain = _package_chart(folder, image), folder / "install.yaml"
    rendered = _run(tool("helm"), "template", "recur", chart, "--namespace=recur")
    plain.write_text(_NAMESPACE + _HELM_LINE.sub("", rendered))

    _run(sys.executable, "-m", "hatchling", "build", "--target=wheel", f"--directory={folder}")
    (wheel,) = folder.glob(f"*-{VERSION}-*.whl")

    sbom = folder / f"recur-{VERSION}.cdx.json"
    options = ["--pyproject=pyproject.toml", "--output-reproducible", f"--output-file={sbom}"]
    _run(sys.executable, "-m", "cyclonedx_py", "requirements", *options, "requirements/runtime.txt")

    files = sorted([chart, plain, wheel, sbom])
    sums = [f"{hashlib.sha256(file.read_bytes()).hexdigest()}  {file.name}\n" for file in files]
    (folder / "SHA256SUMS").write_text("".join(sums))


def main() -> None:
    parser = argparse.ArgumentParser(prog="make release", description=__doc__)
    parser.add_argument("--image", help="the image's repository, without a tag")
    parser.add_argument("--tag", help="the git tag, which must be v and the version")
    parser.add_argument("--folder", type=Path, default=ROOT / "dist")
    given = parser.parse_args()
    if given.tag not in (None, f"v{VERSION}"):
        parser.error(f"the tag is {given.tag}, but pyproject.toml has the version {VERSION}")
    build(given.folder.resolve(), given.image)
    print(f"Built {VERSION} in {given.folder}")


if __name__ == "__main__":
    main()

"""What `make release` builds, and the workflow that publishes it."""

import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from e2e.harness.chart import Manifests, helm, render
from e2e.harness.tools import ROOT, tool
from release.build import VERSION, build

IMAGE = "registry.example.com/team/recur"


@pytest.fixture(scope="module")
def dist(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    build(folder, IMAGE)
    return folder


def test_the_checksums_cover_every_file(dist):
    checked = subprocess.check_output(["sha256sum", "--check", "SHA256SUMS"], cwd=dist, text=True)
    assert len(checked.splitlines()) == len(list(dist.iterdir())) - 1 == 4


def test_the_plain_manifest_is_the_default_release_with_its_namespace_and_image(dist):
    text = (dist / "install.yaml").read_text()
    namespace, *others = Manifests(text)
    assert (namespace["kind"], namespace["metadata"]["name"]) == ("Namespace", "recur")
    expected = render({"image": {"repository": IMAGE}})
    assert [found.get("spec") for found in others] == [found.get("spec") for found in expected]
    assert "managed-by" not in text
    assert f'"{IMAGE}:{VERSION}"' in helm("template", dist / f"recur-{VERSION}.tgz").stdout


def test_the_wheel_has_every_module(dist):
    (wheel,) = dist.glob("*.whl")
    modules = {str(file.relative_to(ROOT / "operator")) for file in (ROOT / "operator").rglob("*.py")}
    assert {name for name in zipfile.ZipFile(wheel).namelist() if name.endswith(".py")} == modules


def test_the_sbom_lists_what_the_image_installs(dist):
    sbom = json.loads((dist / f"recur-{VERSION}.cdx.json").read_text())
    lines = (ROOT / "requirements/runtime.txt").read_text().splitlines()
    pinned = {line.split()[0] for line in lines if line[:1].isalnum()}
    assert {f"{found['name']}=={found['version']}" for found in sbom["components"]} == pinned
    assert sbom["metadata"]["component"]["version"] == VERSION


def test_a_tag_of_another_version_is_refused(tmp_path):
    command = [sys.executable, "-m", "release.build", "--tag=v99.0.0", f"--folder={tmp_path}"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 2 and VERSION in done.stderr


def test_the_workflow_passes_actionlint():
    actionlint = Path(tool("actionlint"))
    env = {"PATH": f"{actionlint.parent}{os.pathsep}{os.defpath}"}  # for shellcheck
    command = [actionlint, *(ROOT / ".github/workflows").iterdir()]
    done = subprocess.run(command, env=env, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "")

"""The last release, taken from git, for tests of upgrading from it."""

import subprocess

from e2e.harness.tools import CACHE, ROOT

COMMIT = "cb8168e"  # 0.1.0


def checkout():
    """A folder with the release's files."""
    folder = CACHE / f"release-{COMMIT}"
    if not (folder / "complete").exists():
        folder.mkdir(parents=True, exist_ok=True)
        files = subprocess.check_output(["git", "-c", f"safe.directory={ROOT}", "archive", COMMIT], cwd=ROOT)
        subprocess.run(["tar", "-xC", folder], input=files, check=True)
        (folder / "complete").touch()
    return folder

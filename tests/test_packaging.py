"""What users install works away from the checkout."""

import os
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow


CHECKOUT = Path(__file__).parents[1]
SCRIPT = """
source Prices from csv("prices.csv") { schema: { price: NUMBER } };
query { γ SUM(price) → total (Prices) };
"""
WHERE_IT_IS_IMPORTED_FROM = """
import relix, relix_dialects.mongodb.dialect, relix_federation.backends.mongodb.backend
print(relix.__file__, relix_dialects.__file__, relix_federation.__file__, sep="\\n")
"""


def run(*command, cwd):
    # Git's variables would point it at the checkout when the tests run from a hook.
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("GIT_", "PYTHONPATH"))}
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """A git repository of the working tree as it is now."""
    folder = tmp_path_factory.mktemp("repository")
    for name in ("relix", "dialects", "federation", "docs"):
        shutil.copytree(CHECKOUT / name, folder / name)
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(CHECKOUT / name, folder)
    run("git", "init", cwd=folder)
    run("git", "add", ".", cwd=folder)
    author = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"]
    run("git", *author, "commit", "--no-verify", "--message=Snapshot", cwd=folder)
    return folder


def wheel(repository, folder):
    """Built from the source distribution, so that one is tried too."""
    run(sys.executable, "-m", "build", "--no-isolation", "--outdir", folder, cwd=repository)
    return next(folder.glob("*.whl"))


def git_url(repository, folder):
    return f"git+{repository.as_uri()}"


@pytest.mark.parametrize("requirement", [wheel, git_url])
def test_an_installed_copy_runs_a_script(requirement, repository, tmp_path):
    environment = tmp_path / "environment"
    venv.create(environment, symlinks=True)
    python = environment / "bin" / "python"
    # A path file lends it our dependencies, without the path files among them that lead to the checkout.
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": environment}))
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    offline = ["--no-deps", "--no-index", "--no-build-isolation", "--ignore-installed"]
    run(python, "-m", "pip", "install", *offline, requirement(repository, tmp_path), cwd=tmp_path)

    (tmp_path / "prices.csv").write_text("price\n0.1\n0.2\n")
    (tmp_path / "total.relix").write_text(SCRIPT, encoding="utf-8")
    assert "0.3" in run(environment / "bin" / "relix", "total.relix", cwd=tmp_path).split()
    assert "MINIMIZE" in run(environment / "bin" / "relix", "doc", "trace", cwd=tmp_path)
    origins = run(python, "-c", WHERE_IT_IS_IMPORTED_FROM, cwd=tmp_path).splitlines()
    assert [Path(origin).parents[1] for origin in origins] == [packages] * 3
    assert all(Path(origin).with_name("py.typed").exists() for origin in origins)

"""The README and the tutorial, typed as they are printed, on a machine with no Slurm running."""

import os
import re
import shutil
from pathlib import Path

import pytest
from lab import REPOSITORY
from manual import blocks_of, follow


@pytest.fixture
def build(lab, public_folder):
    stint = Path(shutil.which("stint"))
    yield stint.parents[1]
    lab.command(stint, "sandbox", "down")


def test_the_readme(lab, build):
    (lab.folder / "build").mkdir()
    (lab.folder / "build/release").symlink_to(build)
    (lab.folder / "workflows").symlink_to(REPOSITORY / "workflows")
    typed = []
    for commands, shown in blocks_of("README.md"):
        # These install and build. One of them is running this test, and the others have tests of their own.
        scripts = [line for line in commands.splitlines(keepends=True) if line.startswith("scripts/")]
        assert all(os.access(REPOSITORY / line.split()[0], os.X_OK) for line in scripts)
        typed.append(("".join(line for line in commands.splitlines(keepends=True) if line not in scripts), shown))
    said = follow(lab, typed)
    assert "completed (14 completed)" in said and re.search(r"timeout .*\b2\b", said), said


def test_the_tutorial(lab, build):
    lab.env["PATH"] = f"{build}/bin:{lab.env['PATH']}"
    follow(lab, blocks_of("docs/tutorial.md"))
    assert len(list(lab.folder.glob("archive/fc?/mean_?.txt"))) == 6


def test_the_recipes(lab):
    (lab.folder / "workflows").symlink_to(REPOSITORY / "workflows")
    follow(lab, blocks_of("docs/recipes.md"))

"""Runs the manual's `console` and `python` blocks, and follows its links."""

import doctest
import os
import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest
from support import sample_files

ROOT = Path(__file__).parents[2]
PAGES = {
    path.relative_to(ROOT).as_posix(): path.read_text(encoding="utf-8")
    for path in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
}
FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"^\$ ((?:.*\\\n)*.*)\n", re.MULTILINE)


def blocks(page, language):
    return [body for kind, body in FENCE.findall(PAGES[page]) if kind == language]


def pages_with(language):
    return [page for page in PAGES if blocks(page, language)]


@pytest.fixture
def run(tmp_path, tmp_path_factory):
    """Runs a program among the sample files. A cache apart keeps tuning from other tests."""
    cache = tmp_path_factory.getbasetemp() / "manual-cache"
    sample_files.write(tmp_path)
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])

    def run_program(*words):
        done = subprocess.run(
            words,
            cwd=tmp_path,
            env=os.environ | {"PATH": path, "TFLGPU_CACHE_DIR": str(cache)},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            check=False,
        )
        assert done.returncode == 0, f"{words[-1]}\n{done.stdout}"
        return done.stdout

    return run_program


@pytest.mark.slow
@pytest.mark.parametrize("page", pages_with("console"))
def test_commands_succeed_and_print_what_is_shown(page, run):
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    for block in blocks(page, "console"):
        before, *parts = COMMAND.split(block)
        assert not before, f"a console block starts with '$ ', not with {before!r}"
        for command, shown in zip(parts[::2], parts[1::2], strict=True):
            printed = run("bash", "-o", "pipefail", "-c", command)
            # A driver may print something first.
            matches = doctest.OutputChecker().check_output(f"...{shown}", printed, flags)
            assert matches, f"{command}\n{printed}"


@pytest.mark.slow
@pytest.mark.parametrize("page", pages_with("python"))
def test_python_examples_run_as_one_script(page, run, tmp_path):
    (tmp_path / "page.py").write_text("\n".join(blocks(page, "python")), encoding="utf-8")
    assert "Traceback" not in run(sys.executable, "page.py")


def anchors(path):
    headings = re.findall(r"^#+ (.*)", FENCE.sub("", path.read_text(encoding="utf-8")), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", FENCE.sub("", PAGES[page])):
        name, _, anchor = link.partition("#")
        path = (ROOT / page).parent / name if name else ROOT / page
        assert path.exists(), link
        assert not anchor or anchor in anchors(path), link


def test_the_readme_lists_every_page():
    assert [page for page in PAGES if f"]({page})" not in PAGES["README.md"]] == ["README.md"]

"""Every Python block, and every `epsnet` line of a shell block, in the README and the docs."""

import re
import shlex
from pathlib import Path

import pytest

import epsnet
from epsnet.cli.app import app
from epsnet.cli.main import run
from epsnet.studies.registry import STUDIES

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"^```(python|sh)\n(.*?)^```", re.DOTALL | re.MULTILINE)
COMMAND = re.compile(r"^(?:\$ )?(?:python -m |\S*/)?epsnet (.*)", re.MULTILINE)


def examples(text):
    """Return a page's examples in order: Python source, or the words of a command."""
    found = []
    for block in BLOCK.finditer(text):
        if block[1] == "python":
            # Blank lines in front give a traceback the page's own line numbers.
            found.append("\n" * text.count("\n", 0, block.start(2)) + block[2])
        else:
            lines = COMMAND.findall(block[2].replace("\\\n", " "))
            commands = [shlex.split(line, comments=True) for line in lines]
            found += [words for words in commands if not is_full_study(words)]
    return found


def is_full_study(words):
    """These take seconds each. test_studies.py runs them all at the quick scale."""
    return words[0] == "study" and "--quick" not in words and not STUDIES.keys().isdisjoint(words)


EXAMPLES = {page: examples(page.read_text(encoding="utf-8")) for page in PAGES}


def marked(page):
    needs_extra = "Needs epsnet[" in page.read_text(encoding="utf-8")
    return pytest.param(page, id=page.name, marks=[pytest.mark.extras] * needs_extra)


@pytest.mark.parametrize("page", [marked(page) for page in PAGES if EXAMPLES[page]])
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for example in EXAMPLES[page]:
        if isinstance(example, str):
            exec(compile(example, str(page), "exec"), names)
        else:
            assert run(example) == 0, shlex.join(example)


def test_examples_are_found():
    text = (
        '```sh\npip install epsnet\nepsnet approx "x + 1" \\\n  --json  # why\n```\n'
        "```text\nepsnet approx FORMULA\n```\n```python\nx = 1\n```\n"
    )
    assert examples(text) == [["approx", "x + 1", "--json"], "\n" * 9 + "x = 1\n"]
    assert EXAMPLES[ROOT / "docs/guide/approximating.md"]


def test_the_reference_lists_every_public_name_and_command():
    reference = (ROOT / "docs/reference/api.md").read_text(encoding="utf-8")
    commands = [command.callback.__name__ for command in app.registered_commands]
    names = [*epsnet.__all__, *commands]
    assert [name for name in names if not re.search(f"`{name}[`(]", reference)] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = BLOCK.sub("", page.read_text(encoding="utf-8"))
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            slugs = [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]
            assert anchor in slugs

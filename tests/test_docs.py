"""The manual's `python` blocks and the `aucraft` lines of its `sh` blocks run, and its links lead somewhere."""

import re
import shlex
from pathlib import Path

import pytest

from aucraft.config import FitOptions
from tests.fit.samples import molecules, run, table

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), flags=re.M | re.S)


def commands(page):
    lines = "".join(blocks(page, "sh")).replace("\\\n", " ").splitlines()
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("aucraft ")]


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "python") or commands(page)], ids=lambda page: page.name
)
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("assay.csv", "library.csv", "new_assay.csv"):
        molecules()[::2].to_csv(name, index=False)
    for name in ("customers.csv", "new_customers.csv"):
        table(200).to_csv(name, index=False)
    namespace = {"__name__": "example"}
    for block in blocks(page, "python"):
        exec(compile(block, page.name, "exec"), namespace)
    for arguments in commands(page):
        assert run(*arguments).out


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    prose = re.sub(r"```.*?```", "", page.read_text(encoding="utf-8"), flags=re.S)
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), flags=re.M)
            assert anchor in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]


def test_the_reference_names_every_option():
    text = (ROOT / "docs" / "commands.md").read_text(encoding="utf-8").replace("--no-", "--")
    assert [name for name in FitOptions.model_fields if f"--{name.replace('_', '-')}" not in text] == []

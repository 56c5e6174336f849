"""The manual's links lead somewhere, and it leaves out no command, flag or report."""

import re

import pytest
from harness import ROOT

INDEX = ROOT / "docs/README.md"
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.DOTALL | re.MULTILINE)


def links(page):
    """The file and the anchor of each relative link."""
    for link in re.findall(r"\]\(([^):]+)\)", re.sub(r"`[^`\n]*`", "", prose(page))):
        name, _, anchor = link.partition("#")
        yield (page.parent / name).resolve() if name else page, anchor


def anchors(page):
    """As GitHub makes them from headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_resolve(page):
    assert not [
        f"{file.name}#{anchor}"
        for file, anchor in links(page)
        if not file.exists() or (anchor and anchor not in anchors(file))
    ]


def test_the_index_has_every_page():
    assert set(ROOT.glob("docs/*.md")) - {file for file, _ in links(INDEX)} == {INDEX}


def test_every_command_and_flag_is_mentioned(nv):
    # The page for users of other tools has their flags too.
    manual = "".join(page.read_text() for page in PAGES if page.name != "migrating.md")
    commands = re.findall(r"^  (\w+)  ", nv("--help").stdout, re.MULTILINE)
    assert "run" in commands
    missing = [command for command in commands if f"nvtxlite {command}" not in manual]
    words = set(re.findall(r"(?<![\w-])--?\w[\w-]*", manual))
    for command in commands:
        flags = re.findall(r"^  (?:(-\w),|   ) (--[\w-]+)", nv(command, "--help").stdout, re.M)
        assert flags
        # Only a recording option needs its long name, from which its variable follows.
        missing += [
            f"{command} {long}"
            for short, long in flags
            if long not in words and (command == "run" or short not in words)
        ]
    assert not missing


def test_every_report_is_listed(nv):
    names = [line.split()[0] for line in nv("report", "-r", "list").stdout.splitlines()]
    rows = re.findall(r"^\| ([^|]*)", (ROOT / "docs/reports.md").read_text(), re.MULTILINE)
    assert names and not [name for name in names if f"`{name}`" not in "".join(rows)]

# SPDX-License-Identifier: BSD-3-Clause
"""The manual's links, which a move of a page or a new heading would break."""

import re

import pytest

from programs import ROOT

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("doc/**/*.md")])


def prose_of(page):
    return re.sub(r"^```.*?^```|^    [^\n]*", "", page.read_text(), flags=re.M | re.S)


def anchors_of(page):
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-")
            for heading in re.findall(r"^#+ (.*)", prose_of(page), re.M)}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_each_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose_of(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors_of(target), f"{path}#{anchor}"


def test_the_readme_lists_each_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in ROOT.glob("doc/**/*.md")
            if f"({page.relative_to(ROOT)})" not in readme] == []


def test_the_path_of_a_write_names_what_is_there():
    text = (ROOT / "doc/internals/write.md").read_text()
    rows = re.findall(r"^\| `(\S+\.[ch])` \| (.*?) \|", text, re.M)
    rows += [(path, f"`{name}()`")
             for name, path in re.findall(r"`(\w+)\(\)`\s+in\s+`(\S+\.[ch])`", text)]
    assert len(rows) > 30
    for path, functions in rows:
        folder = ROOT if path.startswith(("lib/", "drivers/")) else ROOT / "drivers/soft"
        for name in re.findall(r"`(\w+)\(\)`", functions):
            assert re.search(rf"\b{name}\(", (folder / path).read_text()), (path, name)

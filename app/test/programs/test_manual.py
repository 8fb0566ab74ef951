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

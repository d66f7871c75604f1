"""The manual holds together: its links resolve, and each page can be found."""

import os
import re

import pytest

from harness import as_root
from harness.host import SOURCE
from harness.source import read_sources


@pytest.fixture
def pages():
    return read_sources("*.md", "docs/**/*.md")


def prose(text):
    return re.sub(r"^```.*?^```", "", text, flags=re.M | re.S)


def anchors(text):
    headings = re.findall(r"^#+ (.*)", prose(text).lower(), re.M)
    return {re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings}


def links(name, text):
    """The page's relative links, each as a path from the top of the tree and an anchor."""
    for path, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", prose(text)):
        target = os.path.normpath(os.path.join(os.path.dirname(name), path)) if path else name
        yield target, anchor


def broken_links(pages):
    with as_root():
        return [(name, target, anchor)
                for name, text in pages.items() for target, anchor in links(name, text)
                if not (SOURCE / target).exists()
                or anchor and anchor not in anchors(pages.get(target, ""))]


def test_each_relative_link_leads_to_a_file_and_its_heading(pages):
    assert broken_links(pages) == []
    pages["docs/git.md"] = "# One\n[a](#one) [b](#two) [c](gone.md) [d](../README.md#gone)"
    assert [link[1:] for link in broken_links(pages) if link[0] == "docs/git.md"] == \
        [("docs/git.md", "two"), ("docs/gone.md", ""), ("README.md", "gone")]


def test_each_page_can_be_reached_from_the_readme(pages):
    reached, waiting = set(), ["README.md"]
    while waiting:
        name = waiting.pop()
        if name in pages and name not in reached:
            reached.add(name)
            waiting += [target for target, _ in links(name, pages[name])]
    assert {name for name in pages if name.startswith("docs/")} - reached == set()


def test_each_source_file_that_a_page_names_exists(pages):
    folders = "base|helper|manager|mk|registry|scripts|tests|tui"
    named = {path for text in pages.values()
             for path in re.findall(rf"`((?:{folders})/[a-z0-9_./-]*)`", text)}
    assert named
    with as_root():
        assert [path for path in named if not (SOURCE / path).exists()] == []

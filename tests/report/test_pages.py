import subprocess
import sys
from html.parser import HTMLParser

import pytest

from fairsk import audit

NAME = '<b class="x">{{ 1 + 1 }} & café</b>'


class Parsed(HTMLParser):
    """The text of each element that holds any, with its tag."""

    def __init__(self, html):
        super().__init__()
        self.texts = []
        self.feed(html)

    def handle_data(self, data):
        if data.strip():
            self.texts.append((self.lasttag, " ".join(data.split())))


def selecting(first, second, **options):
    """An audit of two groups of 100, with this many of each selected."""
    selected = [row < n for n in (first, second) for row in range(100)]
    return audit(selected, selected, sensitive_features=[NAME] * 100 + ["b"] * 100, **options)


def test_users_text_stays_text():
    report = selecting(60, 40)
    page = report.to_html(title=NAME)
    assert page.startswith("<!DOCTYPE html>")
    assert page.isascii()
    assert [tag for tag, text in Parsed(page).texts if NAME in text] == ["title", "h1", "p", "th"]
    assert ("th", NAME) in Parsed(report._repr_html_()).texts


def test_a_groups_row_has_each_rate_above_its_interval():
    report = selecting(60, 40)
    texts = [text for _, text in Parsed(report._repr_html_()).texts]
    low, high = report.by_group_interval.loc["b", "selection_rate"]
    row = texts[texts.index("b") :]
    assert row[:5] == ["b", "100", "100", "0.400", f"{low:.3f}\N{EN DASH}{high:.3f}"]


@pytest.mark.parametrize(
    ("selected", "finding"),
    [
        ((50, 50), "The limit is not crossed at error rates up to 40%."),
        ((52, 48), "The estimate crosses the limit at an error rate of 30.0%."),
        ((60, 40), "The estimate is past the limit even if no group was recorded wrongly."),
    ],
)
def test_the_page_says_where_the_limit_is_crossed(selected, finding):
    page = selecting(*selected).to_html(limits={"demographic_parity": 0.1})
    assert ("p", f"Errors in recorded groups can hide unfairness. {finding}") in Parsed(page).texts
    assert page.count("<img") == 3


def test_importing_loads_neither_the_templates_nor_matplotlib():
    code = "import sys, fairsk.plot; print({'jinja2', 'matplotlib'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"

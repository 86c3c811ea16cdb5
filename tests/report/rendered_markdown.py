"""Render Markdown with cmark-gfm, GitHub's parser, and extract the text and structure of the resulting HTML."""

import re
from html.parser import HTMLParser

import cmarkgfm
from cmarkgfm.cmark import Options

# Syntax that GitHub interprets in rendered text outside code: mentions, references, links, emoji and math.
GITHUB_SYNTAX = re.compile(r"@\w|#\d|\bGH-\d|://|www\.\w|:[\w+-]+:|\$.*\$", re.IGNORECASE)


def convert_to_html(markdown):
    """Convert `markdown` with raw HTML enabled, so that unescaped HTML appears in the result."""
    options = Options.CMARK_OPT_UNSAFE | Options.CMARK_OPT_FOOTNOTES
    return cmarkgfm.markdown_to_html_with_extensions(
        markdown, options, ["table", "autolink", "strikethrough", "tasklist"]
    )


class RenderedMarkdown(HTMLParser):
    def __init__(self, markdown):
        super().__init__()
        self.tags, self.links, self.tables, self.code_blocks = [], [], [], []
        self.text = self.text_outside_code = self.expanded_text = ""
        self.open_tags = []
        self.feed(convert_to_html(markdown))
        self.close()
        assert not self.open_tags

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.open_tags.append(tag)
        if tag == "a":
            self.links.append(dict(attrs)["href"])
        elif tag == "pre":
            self.code_blocks.append("")
        elif tag == "table":
            self.tables.append([])
        elif tag == "tr" and "tbody" in self.open_tags:
            self.tables[-1].append([])
        elif tag == "td":
            self.tables[-1][-1].append("")

    def handle_endtag(self, tag):
        assert self.open_tags.pop() == tag

    def handle_data(self, data):
        self.text += data
        self.text_outside_code += " " if "code" in self.open_tags else data
        if "details" not in self.open_tags:
            self.expanded_text += data
        if "pre" in self.open_tags:
            self.code_blocks[-1] += data
        if "td" in self.open_tags:
            self.tables[-1][-1][-1] += data.replace("\N{NO-BREAK SPACE}", " ")

    @property
    def rows(self):
        return [row for table in self.tables for row in table]

"""A page that stands alone: no scripts, no network, and all text escaped."""

import base64
from collections.abc import Iterable, Sequence
from html import escape
from typing import Any

from rowfit.report.terminal import text_columns
from rowfit.support.text import number

POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #222; background: white;
  max-width: 60rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere }
h1 { line-height: 1.2 }
h2 { margin-top: 2.2rem; border-bottom: 1px solid #ddd }
table { border-collapse: collapse; margin: 1rem 0; font-variant-numeric: tabular-nums }
th, td { padding: 0.2rem 0.7rem; border-bottom: 1px solid #eee; text-align: left }
.figure { text-align: right; white-space: nowrap }
.bar { display: block; height: 0.8rem; background: #0072B2 }
img { max-width: 100% }
"""


class Bar(float):
    """A table's cell that is drawn, with a length from 0 to 1."""


def page(title: str, parts: Iterable[str]) -> str:
    return (
        '<!DOCTYPE html>\n<html lang="en">\n<meta charset="utf-8">\n'
        f'<meta http-equiv="Content-Security-Policy" content="{POLICY}">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"{tag('title', title)}\n<style>{STYLE}</style>\n{tag('h1', title)}\n"
        + "\n".join(parts)
        + "\n</html>\n"
    )


def tag(name: str, text: str) -> str:
    return f"<{name}>{escape(text)}</{name}>"


def heading(text: str) -> str:
    return tag("h2", text)


def paragraph(text: str) -> str:
    return tag("p", text)


def bullets(texts: Iterable[str]) -> str:
    return f"<ul>{''.join(tag('li', text) for text in texts)}</ul>"


def picture(png: bytes, description: str) -> str:
    content = base64.b64encode(png).decode()
    return f'<img alt="{escape(description)}" src="data:image/png;base64,{content}">'


def table(header: Sequence[str], rows: Sequence[Sequence[Any]], most: int = 200) -> str:
    """Text to the left and figures to the right. A long table is cut after `most` rows."""
    classes = ["" if is_text else ' class="figure"' for is_text in text_columns(rows, len(header))]

    def line(kind: str, values: Sequence[Any]) -> str:
        cells = zip(classes, map(_cell, values), strict=True)
        return f"<tr>{''.join(f'<{kind}{style}>{cell}</{kind}>' for style, cell in cells)}</tr>"

    lines = "\n".join([line("th", header), *(line("td", row) for row in rows[:most])])
    more = paragraph(f"There are {len(rows) - most:,} more.") if len(rows) > most else ""
    return f"<table>\n{lines}\n</table>{more}"


def _cell(value: Any) -> str:
    if isinstance(value, Bar):
        return f'<span class="bar" style="width: {12 * max(0.0, value):.2f}rem"></span>'
    return escape(number(value) if isinstance(value, float) else str(value))

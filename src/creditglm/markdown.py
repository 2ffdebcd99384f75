"""Text for the descriptions that MLflow and Dagster show."""

import html
import re
import textwrap


def markdown_text(text: str) -> str:
    """Escaped, so that users' text cannot become a link, a picture or markup."""
    return html.escape(re.sub(r"[][\\`*|]|(?<!\w)_|:(?=//)", r"\\\g<0>", " ".join(text.split())), quote=False)


def code_block(text: str) -> str:
    """Indented, since no text can close such a block."""
    return textwrap.indent(text, "    ", lambda _: True)

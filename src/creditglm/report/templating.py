"""The pages' templates. Whatever is put into one is escaped."""

import base64
from functools import cache

import jinja2
import pandas as pd

from creditglm.models.summary import p_text
from creditglm.report.cells import cell_lines


@cache
def template(name: str) -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "cells": cell_lines,
        "p": p_text,
        "as": lambda value, style: "n/a" if pd.isna(value) else format(value, style),
        "png": lambda picture: "data:image/png;base64," + base64.b64encode(picture).decode(),
    }
    return environment.get_template(name)

"""Each page's `sh` and `python` blocks run in order in an empty folder, and its `yaml` blocks are study keys."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from creditglm.study.schema import Study
from support import CHECK_ONLY, DATA, GERMAN, ROOT, wide_extract

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


@pytest.mark.processes
@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "(?:sh|python)")], ids=lambda page: page.name)
def test_commands_and_snippets(page, tmp_path):
    code = "\n".join(blocks(page, "python"))
    for name in re.findall(r'read_csv\("([\w.]+)"', code):
        found = [folder / name for folder in (GERMAN.parent, DATA, CHECK_ONLY) if (folder / name).exists()]
        shutil.copy(found[0] if found else pytest.skip(f"{name} is not distributed with the project"), tmp_path)
    wide_extract(noise=60, fades=False).to_csv(tmp_path / "extract.csv", index=False)
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    options = {"cwd": tmp_path, "env": os.environ | {"PATH": path}, "capture_output": True, "text": True}
    for line in filter(None, "".join(blocks(page, "sh")).splitlines()):
        done = subprocess.run(line, shell=True, **options)
        assert done.returncode == ("exits with 1" in line), f"{line}\n{done.stdout}{done.stderr}"
    done = subprocess.run([sys.executable, "-c", code], **options)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_study_fragments_and_links(page):
    required = {"name": "a", "data": "a.csv", "target": {"column": "y", "event": 1}, "formulas": {"a": "y ~ x"}}
    for fragment in blocks(page, "yaml"):
        Study.model_validate(required | YAML(typ="safe").load(fragment))
    for target, anchor in re.findall(r"\]\(([\w./-]+)(?:#([\w-]+))?\)", page.read_text()):
        assert (page.parent / target).exists()
        if anchor:
            assert f"# {anchor.replace('-', ' ')}\n" in (page.parent / target).read_text().lower().replace("'", "")


def test_the_reference_has_every_key():
    reference = (ROOT / "docs" / "study.md").read_text()
    assert [key for key in Study.model_fields if f"`{key}`" not in reference] == []

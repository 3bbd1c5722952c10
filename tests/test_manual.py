"""The examples and the code in the docs run."""

import re

import pytest

from tests.problems import ROOT, run_python

EXAMPLES = sorted(path.name for path in (ROOT / "examples").glob("[!_]*.py"))
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
ARGUMENTS = {"rates.py": ["--quick"]}


@pytest.mark.parametrize("name", EXAMPLES)
def test_example_runs(name, tmp_path):
    script = ROOT / "examples" / name
    output = run_python(script, *ARGUMENTS.get(name, []), cwd=tmp_path, MPLBACKEND="agg")
    assert "nan" not in output.lower().split()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page_runs_and_its_links_resolve(page, tmp_path):
    text = page.read_text(encoding="utf-8")
    for target in re.findall(r"\]\((?!https?:|#)([^)#]+)", text):
        assert (page.parent / target).exists(), target
    if blocks := re.findall(r"^```python\n(.*?)^```", text, re.DOTALL | re.MULTILINE):
        (tmp_path / "page.py").write_text("\n".join(blocks), encoding="utf-8")
        run_python("page.py", cwd=tmp_path, MPLBACKEND="agg")

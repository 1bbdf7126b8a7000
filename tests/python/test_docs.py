"""Runs the manual's code samples, and follows its links."""

import os
import re
import shlex
import subprocess
from collections import defaultdict
from importlib.util import find_spec
from pathlib import Path

import pytest

from doc_samples import GUARD, SETTINGS, write_files
from helpers import run_python
from stoker.cli import _frameworks, main
from stores import KEY, SECRET, new_bucket

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
PARTS = re.compile(r"^#+ (?P<heading>[^\n]*)|^```(?P<language>\w*)\n(?P<code>.*?)^```", re.M | re.S)


def anchor(heading):
    return re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-")


def samples(language):
    """By page and section. Those of one section go on from each other."""
    found = defaultdict(str)
    for page in PAGES:
        for part in PARTS.finditer(page.read_text()):
            if part["heading"]:
                section = f"{page.stem}#{anchor(part['heading'])}"
            elif part["language"] == language:
                found[section] += part["code"]
    return found


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("manual")
    write_files(folder)
    return folder


@pytest.fixture
def local_urls(files, monkeypatch, request):
    """A sample, with its bucket and endpoint replaced by a server of ours."""
    code = samples("python")[request.getfixturevalue("section")]
    if "s3://" not in code:
        yield code
        return
    pytest.importorskip("moto")
    with new_bucket(monkeypatch) as bucket:
        monkeypatch.setenv("AWS_ACCESS_KEY_ID", KEY)
        monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", SECRET)
        bucket.put("clicks/day=1/0.parquet", (files / "data/0.parquet").read_bytes())
        code = code.replace("https://storage.example.com", bucket.options["endpoint_url"])
        yield code.replace("s3://bucket", bucket.url)


@pytest.mark.parametrize("section", samples("python"))
def test_python_samples_run(section, local_urls, files):
    before, after = SETTINGS.get(section, ("", ""))
    script = "\n".join([before, local_urls, after])
    modules = [name for name in ("torch", "jax", "tensorflow") if f"stoker.{name}" in script]
    for name in [*modules, *re.findall(r"^import (\w+)", before, re.M)]:
        if find_spec(name) is None:
            pytest.skip(f"needs {name}")
    imports = "".join(f"import stoker.{name}\n" for name in modules)
    # A loader that a sample only makes must also give a batch.
    ending = "[each.peek() for each in list(vars().values()) if isinstance(each, stoker.Loader)]"
    environment = os.environ | ({"KERAS_BACKEND": "torch"} if "keras-on" in section else {})
    script = f"{GUARD}\nimport stoker\n{imports}{script}\n{ending}"
    run_python(script, cwd=files, env=environment)


def test_every_setting_has_its_sample():
    assert set(SETTINGS) <= set(samples("python"))


def test_commands_run(files, monkeypatch):
    monkeypatch.chdir(files)
    monkeypatch.setattr(_frameworks, "_FRAMEWORKS", ())  # They take long to import.
    commands = re.findall(r"^stoker (.*)", "".join(samples("sh").values()), re.M)
    assert len(commands) >= 4
    for command in commands:
        assert main(shlex.split(command, comments=True)) == 0, command


@pytest.mark.parametrize("section", samples("cpp"))
def test_cpp_samples_compile(section):
    command = ["c++", "-std=c++20", "-fsyntax-only", "-I", ROOT / "include", "-xc++", "-"]
    subprocess.run(command, input=samples("cpp")[section], text=True, check=True)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for path, fragment in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if fragment:
            headings = [part["heading"] for part in PARTS.finditer(target.read_text())]
            assert fragment in map(anchor, filter(None, headings)), f"{path}#{fragment}"

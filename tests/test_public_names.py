"""What the README, docs/ and examples/ showed at commit 79d0a8a keeps working."""

import dataclasses
import importlib.util
import inspect
import pkgutil
from pathlib import Path

import pytest
import typer
import yaml

from fodder.cli.main import app
from fodder.settings_reference import render

RELEASED = yaml.safe_load((Path(__file__).parent / "released" / "names.yaml").read_text())
TRANSFORMS = ("ExtractText", "IdentifyLanguage", "Score", "ApplyHeuristics", "DropLowQuality", "Redact")


@pytest.fixture(scope="module")
def program():
    return typer.main.get_command(app)


@pytest.mark.parametrize("command", RELEASED["options"])
def test_a_command_keeps_its_options(program, command):
    found = program
    for word in command.split():
        found = found.commands[word]
    options = {name for parameter in found.params for name in parameter.opts}
    assert set(RELEASED["options"][command].split()) - options == set()


@pytest.mark.parametrize("command", RELEASED["settings"])
def test_a_command_keeps_its_settings(command):
    sections = [section for section in render().split("\n## ") if section.startswith(f"fodder {command}")]
    missing = [name for name in RELEASED["settings"][command].split() if f"\n| `{name}` |" not in "".join(sections)]
    assert missing == []


def test_the_presets_and_the_stages_that_can_be_skipped_keep_their_names():
    from pipelines.config import load_config

    stages = ["safety", "url_dedup", "minhash", "line_dedup", "heuristics", "decontamination", "quality", "pii"]
    for preset in ("llama3", "fast", "fineweb"):
        config = load_config(preset, ["line_dedup.max_count=10", f"skip=[{', '.join(stages)}]"])
        assert (config.line_dedup.max_count, set(config.skip)) == (10, set(stages))


@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        ("curation:extract_text", "html url"),
        ("curation.extraction:extract", "html url content_type settings"),
        ("curation.extraction:detect_line_kinds", "text"),
        ("curation.document:Drop", "reason detail"),
        ("pipelines.config:load_config", "preset_or_file overrides"),
        ("pipelines.curate:curate", "inputs output config"),
        ("fodder.reports:write_report", "folder"),
        ("pipelines.transforms:ReadCrawl", "inputs config"),
        *((f"pipelines.transforms:{name}", "config") for name in TRANSFORMS),
    ],
)
def test_a_call_keeps_its_arguments(name, parameters):
    signature, names = inspect.signature(pkgutil.resolve_name(name)), parameters.split()
    assert signature.bind(*names).arguments == {name: name for name in names}


@pytest.mark.parametrize(
    ("name", "fields"),
    [
        (
            "curation.document:Document",
            "id url text language domain metadata topic quality_score code_score reasoning_score",
        ),
        (
            "pipelines.transforms:Page",
            "html text url date source headers metadata line_kinds language language_score scores domain drop",
        ),
    ],
)
def test_a_record_keeps_its_fields(name, fields):
    assert set(fields.split()) - {field.name for field in dataclasses.fields(pkgutil.resolve_name(name))} == set()


def test_a_page_is_made_from_html_or_text_and_is_frozen():
    from pipelines.transforms import Page

    assert Page(url="https://example.org/", html="<p>Hello</p>").drop is None
    with pytest.raises(dataclasses.FrozenInstanceError):
        Page(text="Hello").text = "Goodbye"


@pytest.mark.parametrize("module", ["fodder.__main__", "fodder.settings_reference", "pipelines.runners.flink.workers"])
def test_a_module_that_python_m_runs_is_still_there(module):
    assert importlib.util.find_spec(module)

from datetime import date
from typing import Annotated, Any

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from pydantic import Field

from fodder_core.errors import FodderError
from fodder_core.settings import Settings, build_settings, merge, read_yaml


class Source(Settings):
    language: str = "en"
    limits: dict[str, int] = Field({})


class Safety(Settings):
    lists: list[str] = Field([])
    strict: bool = False
    source: Source | None = None


class Config(Settings):
    safety: Safety = Safety()
    sources: dict[str, Source] = Field({})
    weights: dict[str, float] = Field({})
    rules: dict[str, Annotated[dict[str, int], Field(max_length=9)]] = Field({})
    stages: list[Safety] = Field([])
    mix: Any = None
    since: date | None = None
    folder: str = ""


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "config.yaml").write_text(text)
        return read_yaml(str(tmp_path / "config.yaml"))

    return read


@pytest.mark.parametrize(
    "text",
    [
        "safety:\n  lists: [a]\nfolder: ''\nsafety:\n  strict: true\n",
        "safety:\nsafety: {lists: [a]}\nsafety:\nsafety: {strict: yes, lists: [a]}\n",
        "safety.lists: [a]\nsafety.strict: true\n",
        "safety.strict: true\nsafety:\n  lists: [a]\n",
        '{"safety": {"lists": ["a"]}, "safety": {"strict": true}}',
        "safety:\n  <<: {lists: [a], strict: false}\n  strict: true\n",
    ],
)
def test_a_section_in_several_parts_loses_nothing(read, text):
    assert build_settings(Config, read(text)) == Config(safety=Safety(lists=["a"], strict=True))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("safety:\n  lists: [a]\nsafety:\n  lists: [b]\n", '"safety.lists" twice, on line 2 and line 4'),
        ("folder: a\n\nfolder:\n", '"folder" twice, on line 1 and line 3'),
        ("safety.source.language: de\nsafety:\n  source: {language: fr}\n", "line 1 and line 3"),
        ("mix:\nmix: {code: 1}\nmix: natural\n", '"mix" twice, on line 2 and line 3'),
        ("mix: natural\nmix.code: 1\n", '"mix" twice'),
        ("stages:\n- strict: true\n  strict: false\n", '"strict" twice, on line 2 and line 3'),
        ("safety:\n  source: a\n  source.language: de\n", '"source" is given both as one value and as a section'),
        ("since: 2024-13-45\n", "Bad value '2024-13-45' for \"since\""),
        ("folder: !!bool maybe\n", "not valid YAML"),
        ("folder: 0x_\n", "not valid YAML"),
        ("safety: &loop {source: *loop}\n", "not valid YAML"),
        ("safety.strickt: true\n", 'Unknown setting "safety.strickt". The nearest is "safety.strict"'),
        ("sources.web.langauge: de\n", 'The nearest is "sources.language"'),
    ],
)
def test_a_fault_is_named(read, text, message):
    with pytest.raises(FodderError, match=message):
        build_settings(Config, read(text))


@pytest.mark.parametrize(
    ("key", "value", "expected"),
    [
        ("safety.source.language", "de", {"safety": {"source": {"language": "de"}}}),
        ("weights.web.v1.5", "2", {"weights": {"web.v1.5": 2}}),
        ("weights", "{web.v2: 2, web: 1}", {"weights": {"web.v2": 2, "web": 1}}),
        ("mix.data.jsonl", "1", {"mix": {"data.jsonl": 1}}),
        ("sources.web.v2.language", "de", {"sources": {"web.v2": {"language": "de"}}}),
        ("sources.web.limits.a.b", "1", {"sources": {"web": {"limits": {"a.b": 1}}}}),
        ("sources", "{by.language: {language: de}}", {"sources": {"by.language": {"language": "de"}}}),
        ("rules.de.min_words", "3", {"rules": {"de": {"min_words": 3}}}),
        ("stages", "[{source.language: de}]", {"stages": [{"source": {"language": "de"}}]}),
        ("since", "2024-02-29", {"since": date(2024, 2, 29)}),
        ("folder", "2024-13-45", {"folder": "2024-13-45"}),
    ],
)
def test_a_dotted_key_means_the_same_in_a_file_and_in_an_override(read, key, value, expected):
    assert build_settings(Config, read(f"{key}: {value}")) == Config(**expected)
    assert build_settings(Config, {}, [f"{key}={value}"]) == Config(**expected)


def test_a_dotted_key_beats_a_preset_and_yields_to_an_override(read):
    values = merge({"safety": {"source": {"language": "fr"}, "strict": True}}, read("safety.source.language: de"))
    assert build_settings(Config, values).safety == Safety(strict=True, source=Source(language="de"))
    assert build_settings(Config, values, ["safety.source.language=it"]).safety.source.language == "it"


@pytest.mark.parametrize(("override", "message"), [("since=2024-02-30", "Bad value"), ("mix={a: 1, a: 2}", "twice")])
def test_a_fault_in_an_override_is_named(override, message):
    with pytest.raises(FodderError, match=message):
        build_settings(Config, {}, [override])


KEYS = st.text("ab1", min_size=1, max_size=2)
VALUES = st.recursive(
    st.none() | st.integers() | st.text("a.: "), lambda inner: st.lists(inner) | st.dictionaries(KEYS, inner)
)


@given(values=st.dictionaries(KEYS, VALUES))
def test_a_file_without_repeats_reads_as_in_pyyaml(tmp_path_factory, values):
    path = tmp_path_factory.getbasetemp() / "written.yaml"
    path.write_text(yaml.safe_dump(values))
    assert read_yaml(str(path)) == values

import json

import pytest

from curation import extract_text


def test_each_reported_kind_of_damage_is_mended(shared_data):
    path = shared_data.parent / "cases" / "text.jsonl"
    if not path.exists():
        pytest.skip("needs cases/text.jsonl beside the data folder")
    cases = [case for line in path.read_bytes().splitlines() if (case := json.loads(line))["via"] == "extract"]
    faults = []
    for case in cases:
        text = extract_text(case["input"].encode(case["input_encoding"]) if "input_encoding" in case else case["input"])
        faults += [(case["kind"], "lacks", part) for part in case["must_contain"] if part not in text]
        faults += [(case["kind"], "has", part) for part in case["must_not_contain"] if part in text]
        faults += [(case["kind"], "has not once", part) for part in case["once"] if text.count(part) != 1]
    assert cases and not faults

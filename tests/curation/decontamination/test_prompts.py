"""Questions that are wrapped in chats, instructions and worked examples."""

import json

import pytest

from curation.decontamination import DecontaminationSettings, write_contamination_report
from tests.curation.decontamination.test_decontamination import FERRY, PLUMS, detail, load, seen_in

SYSTEM = (
    "You are a patient tutor for children who are learning arithmetic. Work through every problem slowly, show each "
    "calculation on its own line, avoid jargon, and finish with the final number inside a box."
)
SHOT = "A baker sells 12 loaves before noon and 30 loaves afterwards. How many loaves does the baker sell that day?"
WORKED = "Twelve loaves and thirty loaves make forty-two loaves, which is the total for the whole day."
QUESTIONS = [
    PLUMS,
    FERRY,
    "Three painters finish a fence in 8 hours. How long would four painters need?",
    "Noor saves 15 coins weekly for a telescope costing 240 coins. When can she buy it?",
    "A tank loses 6 litres hourly through a crack. What remains of 90 litres overnight?",
]


def chat(*turns, role="role", content="content", wrap=lambda text: text):
    return [{role: who, content: wrap(text)} for who, text in turns]


def typed(text):
    return [{"type": "image_url", "image_url": {"url": "http://example.com/a.png"}}, {"type": "text", "text": text}]


def turns(question):
    return ("system", SYSTEM), ("user", question), ("assistant", WORKED[::-1])


LAYOUTS = {
    "openai": lambda q: {"messages": chat(*turns(q))},
    "evals": lambda q: {"input": chat(*turns(q)[:2]), "ideal": "7"},
    "system only": lambda q: {"input": chat(("system", f"{SYSTEM}\n{q}"))},
    "sharegpt": lambda q: {"conversations": chat(("system", SYSTEM), ("human", q), role="from", content="value")},
    "typed parts": lambda q: {"messages": chat(*turns(q), wrap=typed)},
    "gemini": lambda q: {
        "contents": chat(("user", SYSTEM), ("user", q), content="parts", wrap=lambda t: [{"text": t}])
    },
    "batch": lambda q: {"custom_id": q[:3], "body": {"model": "a", "messages": chat(*turns(q))}},
    "nested": lambda q: {"question": [chat(*turns(q))]},
    "inside out": lambda q: {"chat": {"role": ["system", "user"], "content": [SYSTEM, q]}},
    "pairs": lambda q: {"dialog": [list(turn) for turn in turns(q)]},
    "json in a cell": lambda q: {"prompt": json.dumps(chat(*turns(q)))},
    "python in a cell": lambda q: {"prompt": str(chat(*turns(q)))},
    "few-shot": lambda q: {"messages": chat(("system", SYSTEM), ("user", SHOT), ("assistant", WORKED), ("user", q))},
    "follow-up": lambda q: {"messages": chat(*turns(q), ("user", SYSTEM))},
    "own follow-up": lambda q: {"messages": chat(*turns(q), ("user", q[::-1]))},
    "list of turns": lambda q: {"turns": [q[::-1], q]},
    "system field": lambda q: {"system": SYSTEM, "task": q},
    "instruction field": lambda q: {"prompt": SYSTEM, "task": q},
    "alpaca": lambda q: {"instruction": q, "input": "" if q == FERRY else q[::-1], "output": "7"},
    "prefix": lambda q: {"prompt": f"{SYSTEM} {q}"},
    "suffix": lambda q: {"messages": chat(("user", f"{q}\n\n{SYSTEM}"))},
    "rendered": lambda q: {"text": f"<|im_start|>system\n{SYSTEM}<|im_end|><|im_start|>user\n{q}<|im_end|>{SYSTEM}"},
    "shots in a string": lambda q: {"prompt": f"Q: {SHOT}\nA: {WORKED}\n\nQ: {q}\nA:"},
    "drawn shots": lambda q: {"prompt": f"Question: {q[::-1]}\nAnswer: {q.upper()[::-2]}\n\nQuestion: {q}\nAnswer:"},
    "choices": lambda q: {"prompt": f"{SYSTEM}\n{q}\nA. {q[::-1]}\nB. {q[::-2]}\nAnswer:"},
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_question_is_found_without_what_surrounds_it(tmp_path, layout):
    index = load(tmp_path, [LAYOUTS[layout](question) for question in QUESTIONS])
    for line, question in enumerate(QUESTIONS, 1):
        assert detail(index, question).startswith(f"sums, line {line}: 100% of the ")
    assert detail(index, f"{SYSTEM} {SHOT} {WORKED}") is None
    assert index.warnings == []


@pytest.mark.parametrize("layout", ["openai", "few-shot", "prefix", "shots in a string"])
@pytest.mark.parametrize("count", [2, 3])
def test_a_few_examples_are_enough_to_tell_what_they_share(tmp_path, layout, count):
    index = load(tmp_path, [LAYOUTS[layout](question) for question in QUESTIONS[-count:]])
    assert all(detail(index, question) for question in QUESTIONS[-count:])
    assert detail(index, f"{SYSTEM} {SHOT} {WORKED}") is None


def test_a_question_that_is_asked_under_many_system_prompts_is_still_the_question(tmp_path):
    rows = [{"messages": chat(("system", f"Be {n}."), ("user", q))} for q in QUESTIONS for n in range(5)]
    index = load(tmp_path, rows)
    assert all(detail(index, question) for question in QUESTIONS)


def test_each_subject_may_have_an_instruction_of_its_own(tmp_path):
    prefixes = (SYSTEM, SHOT, WORKED)
    rows = [{"prompt": f"{prefix}\n{question} {n}"} for n, prefix in enumerate(prefixes) for question in QUESTIONS]
    index = load(tmp_path, rows)
    assert all(detail(index, question) for question in QUESTIONS)


def test_a_number_may_be_written_with_or_without_commas(tmp_path):
    question = "Which city first had 80,000 people, and which had 250000?"
    index = load(tmp_path, [{"question": question}])
    assert detail(index, question.replace("80,000", "80000")) and detail(index, question.replace("250000", "250,000"))


@pytest.mark.parametrize("layout", ["openai", "few-shot", "prefix", "shots in a string"])
def test_the_report_counts_questions_and_not_instructions_and_holds_no_path(tmp_path, layout):
    index = load(tmp_path, [LAYOUTS[layout](question) for question in QUESTIONS])
    seen = seen_in(index, f"{SYSTEM} Q: {SHOT} A: {WORKED}", FERRY)
    summary = write_contamination_report(DecontaminationSettings(), index, seen, str(tmp_path / "out"))
    assert summary["benchmarks"][0]["contaminated"] == 1
    assert not any(tmp_path.name in path.read_text() for path in (tmp_path / "out").rglob("*.json*"))

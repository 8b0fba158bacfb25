import pytest

from classifiers.chat_models.prompts import fenced
from tests.chat_models import scripted_server

PAGE = "The Alder Valley mill opened in 1871, and ground wheat for the farms of the valley for sixty years. " * 3
QUESTION, REFUSAL = "When did the Alder Valley mill open?", "I don't know. A local archive would."
RIGHT, WRONG, VAGUE = "In 1871.", "In 1902.", "I don't know."


def grade(prompt):
    return "Answer: " + ("declined" if "I don't know" in prompt else "wrong" if WRONG in prompt else "correct")


SCRIPT = {"question": QUESTION, "fair_question": "Answer: yes", "grade": grade, "refusal": REFUSAL}


@pytest.mark.parametrize(
    ("answers", "kept", "pairs"),
    [
        ([WRONG, WRONG, WRONG, VAGUE], [REFUSAL], [[REFUSAL, WRONG]]),
        ([WRONG, WRONG, WRONG, RIGHT], [], []),
        ([WRONG, WRONG, VAGUE, VAGUE], [], []),
        ([WRONG, WRONG, (200, WRONG, "length"), (200, WRONG, "length")], [], []),
        ([f"It opened. {RIGHT}", RIGHT, RIGHT, VAGUE], [RIGHT], [[RIGHT, VAGUE]]),
    ],
)
def test_a_refusal_is_written_only_where_the_model_is_consistently_wrong(synthesize, answers, kept, pairs):
    run = synthesize("factuality", [{"text": PAGE}], SCRIPT | {"ask": answers}, "--set", "samples=4")
    assert run.asked["ask"] == [QUESTION] * 4
    assert [[message["content"] for message in row["messages"]] for row in run.sft] == [
        [QUESTION, text] for text in kept
    ]
    assert [row["responses"] for row in run.preferences] == pairs
    assert len(run.dropped) == 2 - len(kept)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"refusal": WRONG}, "not_a_refusal"),
        ({"fair_question": "Answer: no"}, "unfair_question"),
        ({"question": f"{QUESTION}\n\nNONE"}, "no_question"),
        ({"question": "When, by the passage, did the mill open?"}, "refers_to_passage"),
        ({"question": f"{fenced(PAGE).splitlines()[-1].capitalize()}\n{QUESTION}"}, "quotes_prompt"),
        ({"refusal": f"{REFUSAL} Say plainly what you don't know, and what kind of source would."}, "quotes_prompt"),
    ],
)
def test_what_is_not_verified_is_dropped_by_name(synthesize, change, reason):
    run = synthesize("factuality", [{"text": PAGE}], SCRIPT | {"ask": WRONG} | change, "--methods", "refuse")
    assert (run.sft, run.reasons) == ([], {"refuse": reason})


def test_only_the_judge_sees_the_passage(synthesize):
    with scripted_server(lambda body: synthesize.server.reply(body)) as judge:
        run = synthesize("factuality", [{"text": PAGE}], SCRIPT | {"ask": WRONG}, "--judge", judge.url)
    assert len(run.sft) == 1
    assert all("1871" in str(request) for request in judge.requests) and judge.requests
    assert not any("1871" in str(request[2]["messages"]) for request in synthesize.server.requests)

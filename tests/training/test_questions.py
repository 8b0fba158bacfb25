import json

import pytest

from fodder_core.errors import FodderError
from training.evaluation.questions import Question, read_questions
from training.evaluation.texts import read_texts

SKY = Question("Question: Sky?\nAnswer:", (" red", " blue"), 1)


def write(path, *rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


@pytest.mark.parametrize(
    "row",
    [
        {"query": "Question: Sky?\nAnswer:", "choices": ["red", "blue"], "gold": 1},
        {"question": "Sky?", "choices": ["red", "blue"], "answer": 1},
        {"Question": "Sky?", "Options": ["red", "blue"], "Answer": "b"},
        {"question": "Sky?", "choices": ["red", "blue"], "answer": "blue"},
        {"goal": "Sky?", "sol1": "red", "sol2": "blue", "label": 1},
        {"question": "Sky?", "choices": {"text": ["red", "blue"], "label": ["1", "2"]}, "answerKey": "2"},
        {"ctx": "Question: Sky?\nAnswer:", "endings": ["red", "blue"], "label": "1"},
    ],
)
def test_the_usual_layouts_give_the_same_question(tmp_path, row):
    assert read_questions(write(tmp_path / "q.jsonl", row)) == [SKY]


def test_a_spreadsheet_with_a_column_for_each_choice(tmp_path):
    (tmp_path / "q.csv").write_text("\ufeffQuestion;A;B;C;Answer\r\n\r\nSky? ; red ;blue;; B\r\n")
    assert read_questions(tmp_path / "q.csv") == [SKY]


def test_a_free_answer_is_the_only_choice_and_code_keeps_its_indentation(tmp_path):
    path = write(tmp_path / "q.jsonl", {"prompt": "def f():\n", "canonical_solution": "    return 1\n"})
    assert read_questions(path) == [Question("def f():\n", ("    return 1\n",), 0)]


def test_a_passage_comes_before_its_question(tmp_path):
    path = write(
        tmp_path / "q.jsonl", {"context": "It is noon.", "question": "Sky?", "choices": ["red", "blue"], "label": 1}
    )
    assert read_questions(path)[0].prompt == "It is noon.\nQuestion: Sky?\nAnswer:"


def test_answers_that_are_numbers_are_read_as_texts_only_if_the_whole_file_says_so(tmp_path):
    rows = [{"question": "?", "choices": ["1", "0", "7"], "answer": answer} for answer in ("1", "7")]
    assert [question.right for question in read_questions(write(tmp_path / "q.jsonl", *rows))] == [0, 2]
    assert [question.right for question in read_questions(write(tmp_path / "q.jsonl", rows[0]))] == [1]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ({"question": "Sky?", "choices": ["red", "blue"], "answer": 2}, "line 1.*counted from 0"),
        ({"question": "Sky?", "choices": ["red", "blue"], "answer": -1}, "line 1.*counted from 0"),
        ({"question": "Sky?", "choices": "red or blue", "answer": 0}, "line 1.*must be a list"),
        ({"question": "", "choices": ["red", "blue"], "answer": 0}, "line 1.*empty"),
        ({"question": "Sky?", "choices": ["red", "blue"]}, "no column"),
    ],
)
def test_a_bad_row_is_named(tmp_path, row, cause):
    with pytest.raises(FodderError, match=cause):
        read_questions(write(tmp_path / "q.jsonl", row))


def test_an_empty_benchmark_is_refused(tmp_path):
    with pytest.raises(FodderError, match="no rows"):
        read_questions(write(tmp_path / "q.jsonl"))


@pytest.mark.parametrize(
    ("name", "count", "choices"),
    [("arc_easy_test", 2376, 4), ("hellaswag_validation_1000", 1000, 4), ("arc_challenge_test", 1172, 4),
     ("piqa_validation", 1838, 2), ("gsm8k_test", 1319, 1), ("humaneval", 164, 1)],
)  # fmt: skip
def test_the_real_benchmarks_are_read(shared_data, name, count, choices):
    questions = read_questions(shared_data / "labelled" / "benchmarks" / f"{name}.jsonl.gz")
    assert (len(questions), len(questions[0].choices)) == (count, choices)


def test_own_text_is_a_table_or_one_document(tmp_path):
    (tmp_path / "notes.md").write_bytes(b"\xef\xbb\xbfone\r\ntwo")
    assert read_texts(tmp_path / "notes.md") == ["one\ntwo"]
    assert read_texts(write(tmp_path / "t.jsonl", {"Text": "a"}, {"Text": None}, {"Text": "b\ud800"})) == ["a", "b?"]
    with pytest.raises(FodderError, match="no text"):
        read_texts(write(tmp_path / "empty.txt"))

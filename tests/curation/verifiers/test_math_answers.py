import time
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from curation.verifiers import BadTask, math_answers
from curation.verifiers.math_answers import check_math, final_answer, same_answer


@pytest.mark.parametrize(
    ("response", "answer"),
    [
        (r"First \boxed{3}. No, wait: $\boxed{\frac{1}{2}}$, in 4 steps.", r"\frac{1}{2}"),
        (r"So $\boxed{\{1, 2\}}$", r"\{1, 2\}"),
        (r"$\boxed{2}$ or $\boxed{3}$", "2, 3"),
        (r"\boxed{7} is wrong. It is \boxed{\frac{", r"7"),
        ("2 + 3 = 5\n#### 1,200", "1,200"),
        ("So they sell 1\u202f200 rolls.", "1\u202f200"),
        ("In room 2 200 people wait.", "200"),
        ("#### 1. Add\nWe have 4 and 5, which makes 9 apples.", "9"),
        ("It takes 2+1=<<2+1=3>>3 bolts\nA: 3", "3"),
        ("**Final Answer:** $18 for 3 days. I checked 2 times.", "$18"),
        ("The answer is 3 boxes * 6 = 18 eggs in 2 days.", "18"),
        ("The answer is 17 or 18.", "17, 18"),
        ("The final answer is $x^2 + 1$. I hope it is correct.", "x^2 + 1"),
        ("The answer is 5. So the answer is correct.", "5"),
        ("She pays $5 and then $7.50.", "$7.50"),
        ("The change is -4 degrees", "-4"),
        ("Es sind 2,5 Liter.", "2,5"),
        ("So, 4.", "4"),
        ("It's 4", "4"),
        ("Итого 4", "4"),
        ("ax + by", "ax + by"),
        ("See pages 3-4", "4"),
        ('{"reasoning": "1 + 1", "answer": "\\\\frac{1}{2}"}', r"\frac{1}{2}"),
        (r"<think>\boxed{1}</think>It is 2.", "2"),
        (r"<think>Perhaps \boxed{1}", None),
        ("所以答案是42。", "42"),
        ("(1, 2]", "(1, 2]"),
        ("I do not know how to solve this.", None),
    ],
)
def test_the_final_answer_is_found(response, answer):
    assert final_answer(response) == answer


SAME = [
    ("1200", "$1,200.00"),
    ("1\u00a0200", "1200"),
    ("1 234 567,5", "1234567.5"),
    ("1 100/200", "1.5"),
    ("0.3", "0.30000000000000004"),
    ("2500000", "2.5 million"),
    (r"\frac{1}{2}", "0.5"),
    (r"\dfrac12", "2/4"),
    ("1.5", "1 1/2"),
    (r"\frac{\sqrt{2}}{2}", "1/sqrt(2)"),
    (r"\{1, 2, 3\}", "3, 1, 2"),
    (r"(-\infty, 0) \cup [1, 2]", r"[1,2] \cup (-\infty,0)"),
    ("(1, 2]", r"1 < x \le 2"),
    ("(x+1)^2", "x^2 + 2x + 1"),
    ("5", "x = 5"),
    ("18", "18 dollars"),
    ("2", "2 m"),
    ("0,5", "1/2"),
    (r"90^\circ", "90"),
    ("12", r"12 \text{ cm}"),
    (r"\text{Monday}", "monday"),
    (r"\begin{pmatrix} 1 \\ 0.5 \end{pmatrix}", r"\begin{pmatrix}1\\1/2\end{pmatrix}"),
]
DIFFERENT = [
    ("18", "-18"),
    ("18", "17, 18"),
    ("2.5", "2.5 million"),
    ("10000000000000001", "10000000000000000"),
    ("0", "0.0000001"),
    (r"\frac{1}{2^{30}}", "0.0"),
    (r"\frac{1}{3}", "0.33"),
    ("(1, 2]", "[1, 2]"),
    ("(1, 2)", "(2, 1)"),
    (r"\{1, 2, 3\}", "1, 2"),
    ("2", "2x"),
    ("2", "2m"),
    ("2", "2,0"),
    ("x + 1", "y + 1"),
]


def test_equivalent_answers_pass_and_others_fail_off_the_main_thread():
    with ThreadPoolExecutor(1) as pool:
        found = list(pool.map(lambda pair: same_answer(*pair), SAME + DIFFERENT))
    assert [pair for pair, same in zip(SAME + DIFFERENT, found, strict=True) if same != (pair in SAME)] == []


@given(*[st.fractions(-5, 5, max_denominator=4)] * 2, st.integers(1, 9))
def test_fractions_agree_with_exact_arithmetic(first, second, factor):
    for other in (first, second):
        response = rf"So \boxed{{\frac{{{other.numerator * factor}}}{{{other.denominator * factor}}}}}."
        assert check_math(response, str(first)).passed == (Fraction(first) == other)


def test_the_known_answer_may_be_a_number_or_a_solution():
    for known in (18, 18.0, "9 * 2 = 18\n#### 18", r"It is $\boxed{18}$."):
        assert check_math("That makes 18 dollars.", known)
    for known in (None, " ", float("nan"), [1, 2]):
        with pytest.raises(BadTask):
            check_math("18", known)


def test_an_answer_is_never_run_as_code(tmp_path):
    code = f"open('{tmp_path}/ran', 'w')"
    for text in (code, rf"\text{{{code}}}", rf"\{{ \text{{{code}}}, 1 \}}", f"__import__('io').{code}"):
        assert not same_answer("1", text) and not same_answer(text, "1")
    assert not list(tmp_path.iterdir())


def test_long_responses_take_linear_time():
    start = time.process_time()
    for piece in (r"\boxed{", "$", r"\(", "1,", "answer is ", " ", "#### ", r"\boxed{1}", "1"):
        final_answer(f"so {piece * 100_000} so")
    assert time.process_time() - start < 3


def test_a_huge_power_is_given_up(monkeypatch):
    monkeypatch.setattr(math_answers, "SECONDS", 0.5)
    assert check_math(r"\boxed{9^{9^{9^{9}}}}", "1") == (False, "9^{9^{9^{9}}} is too large to compare with 1")

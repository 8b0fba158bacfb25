from curation.lockstep import run_alone, run_together


def halve(number, log):
    """Odd numbers leave after the first step."""
    log.append(("look", number))
    if number % 2:
        return None
    yield None
    log.append(("first half", number))
    yield None
    log.append(("second half", number))
    return number // 2


def test_a_batch_takes_each_step_together_and_its_results_keep_their_order():
    log = []
    assert run_together(halve(number, log) for number in (4, 3, 2)) == [2, None, 1]
    assert log == [
        *[("look", 4), ("look", 3), ("look", 2)],
        *[("first half", 4), ("first half", 2)],
        *[("second half", 4), ("second half", 2)],
    ]
    assert run_alone(halve(10, [])) == 5

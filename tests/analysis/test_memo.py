from collections import Counter
from types import SimpleNamespace

import pytest

from accel_lint.python.syntax.memo import memoized, streamed


def ring(size):
    """Ask each member of a ring of questions how far it is to the end. Each also asks one question outside it."""
    module, asked = SimpleNamespace(memo={}, source=SimpleNamespace(path="ring.py")), Counter()

    @memoized()
    def aside(module, member):
        asked["aside"] += 1

    @memoized(0)
    def distance(module, member):
        asked["distance"] += 1
        found = 1 + distance(module, (member + 1) % size)
        aside(module, member)
        return found

    return [distance(module, member) for member in range(size)], asked


def test_an_answer_within_a_cycle_does_not_depend_on_earlier_questions():
    answers, asked = ring(5)
    assert answers == [5] * 5
    assert asked["aside"] == 5


def test_a_huge_cycle_is_gone_round_once():
    assert ring(250)[1] == {"distance": 250, "aside": 250}


def test_keyword_arguments_are_part_of_the_question():
    module, asked = SimpleNamespace(memo={}, source=SimpleNamespace(path="a.py")), []

    @memoized()
    def power(module, base, exponent=1):
        asked.append(exponent)
        return base**exponent

    assert [power(module, 2, exponent=each) for each in (2, 3, 2)] == [4, 8, 4]
    assert asked == [2, 3]


def test_a_stream_is_worked_out_once_and_only_as_far_as_it_is_read():
    module, made = SimpleNamespace(memo={}), []

    @streamed
    def numbers(module):
        for number in range(3):
            made.append(number)
            yield number

    first = numbers(module)
    assert (next(first), made) == (0, [0])
    assert [*numbers(module)] == [0, 1, 2]
    assert ([*first], made) == ([1, 2], [0, 1, 2])


def test_a_stream_that_failed_is_not_taken_for_complete():
    module, divisors = SimpleNamespace(memo={}), [1, 0]

    @streamed
    def shares(module):
        yield from (6 // each for each in divisors)

    with pytest.raises(ZeroDivisionError):
        [*shares(module)]
    divisors[1] = 2
    assert [*shares(module)] == [6, 3]

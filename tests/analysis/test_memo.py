from collections import Counter
from types import SimpleNamespace

from accel_lint.python.syntax.memo import memoized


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

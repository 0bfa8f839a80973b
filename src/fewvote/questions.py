"""Where the input can be read in two ways, fewvote stops and gives the options for each."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from fewvote.errors import InputError

MAX_ANSWERS = 8
MAX_TRIALS = 32

Options = dict[str, Any]  # by their keywords in Python
T = TypeVar("T")


@dataclass(frozen=True)
class Answer:
    meaning: str
    options: Options

    def followed_by(self, other: "Answer") -> "Answer":
        return Answer(f"{self.meaning}, and {other.meaning}", merged(self.options, other.options))


class Question(InputError):
    """What was seen, and the options that give each reading of it."""

    def __init__(self, seen: str, answers: Sequence[Answer] = ()) -> None:
        super().__init__(seen)
        self.seen = seen
        self.answers = list(answers)

    def __str__(self) -> str:
        lines = [f"  If {answer.meaning}, pass {_as_keywords(answer.options)}" for answer in self.answers]
        return "\n".join([self.seen, *lines])


def settle(read: Callable[[Options], T], digest: Callable[[T], Hashable] | None = None) -> T:
    """Call `read` with no further options. If it asks, try each answer, and put one question whose answers all work.

    If all the answers give results with one `digest`, the choice does not matter, and nothing is asked.
    """
    try:
        return read({})
    except Question as question:
        first = question
    waiting = [(answer, [first.seen]) for answer in first.answers]
    working: list[Answer] = []
    seen = [first.seen]
    digests = set()
    failures: list[InputError] = []
    for _ in range(MAX_TRIALS):
        if not waiting or len(working) == MAX_ANSWERS:
            break
        answer, path = waiting.pop(0)
        try:
            result = read(answer.options)
        except Question as further:
            waiting[:0] = [(answer.followed_by(one), [*path, further.seen]) for one in further.answers]
        except InputError as error:
            failures.append(InputError(f" If {answer.meaning}: ", *error.parts))
        else:
            seen = seen if working else path
            working.append(answer)
            digests.add(digest(result) if digest else len(working))
    if not working:
        raise InputError(first.seen, *(part for failure in failures[:2] for part in failure.parts))
    if len(working) > 1 and len(digests) == 1 and not (failures or waiting):
        return read(working[0].options)
    # A reading that fails may be the one that is meant, so the only other is not taken in silence.
    remark = (
        str(failures[0]) if failures and len(working) == 1 else " More readings fit than are shown." * bool(waiting)
    )
    raise Question(" ".join(seen) + remark, working)


def merged(first: Options, second: Options) -> Options:
    """As on the command line, where an option that takes a list adds to it."""
    lists = {name: [*(first.get(name) or ()), *value] for name, value in second.items() if isinstance(value, list)}
    return first | second | lists


def narrowed(candidates: Iterable[T], *tests: Callable[[T], object]) -> list[T]:
    """The candidates that pass each test in turn. A test that none passes tells nothing, and is passed over."""
    left = list(candidates)
    for test in tests:
        if len(left) > 1:
            left = list(filter(test, left)) or left
    return left


def _as_keywords(options: Options) -> str:
    return ", ".join(f"{name}={value!r}" for name, value in options.items())

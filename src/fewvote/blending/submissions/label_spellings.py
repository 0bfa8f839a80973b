"""The classes as a sample submission spells them."""

from fewvote.blending.files.class_labels import ClassLabels
from fewvote.data.files.spelling import canonical

# Two classes that are one of these pairs may be written as another.
PAIRS = [("0", "1"), ("false", "true"), ("no", "yes"), ("n", "y")]


def class_of(value: str, classes: ClassLabels) -> int:
    """The class that a cell's canonical value stands for, or -1."""
    if (code := classes.code(value)) >= 0 or len(classes) != 2:
        return code
    for own in PAIRS:
        codes = [classes.code(word) for word in own]
        if min(codes) >= 0 and (pair := _pair_of(value)):
            return codes[pair.index(value.casefold())]
    return -1


def spell_classes(cells: list[str], classes: ClassLabels, decimal: str) -> list[str]:
    """Each class as these distinct cells have it. One that they lack follows the style of the others."""
    shown = {class_of(canonical(cell, decimal), classes): cell for cell in cells}
    shown.pop(-1, None)
    spellings = [str(label) for label in classes.labels.tolist()]
    if not shown:
        return spellings
    example = next(iter(shown.values()))
    value = canonical(example, decimal)
    if len(classes) == 2 and (pair := _pair_of(value)) and all(class_of(word, classes) >= 0 for word in pair):
        spellings = sorted(pair, key=lambda word: class_of(word, classes))
    if _is_whole(value):
        zeros = example.removeprefix(value) if example.startswith(value) else ""  # as in 1.0
        spellings = [canonical(word) + zeros if _is_whole(word) else word for word in spellings]
    elif example != spellings[next(iter(shown))]:
        case = next((case for case in (str.upper, str.lower, str.capitalize) if case(example) == example), str)
        spellings = list(map(case, spellings))
    return [shown.get(code, word) for code, word in enumerate(spellings)]


def _pair_of(value: str) -> tuple[str, str] | None:
    return next((pair for pair in PAIRS if value.casefold() in pair), None)


def _is_whole(word: str) -> bool:
    return canonical(word).removeprefix("-").isdigit()

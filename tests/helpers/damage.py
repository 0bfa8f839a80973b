"""Ways to damage the fields of a model file."""

import numpy as np

ODD_VALUES = [None, True, -1, 0, 1, 2.5, 2**31, 10**30, 1e308, float("nan"), "", "x", "O", "i4,(", "<f2", "float16"]
ODD_VALUES += [[], {}, [[]], [-1, -1], [2**40, 2**40], ["x", 10**12], [1e308, 1, 2], {"a": 1}]
ODD_NUMBERS = [-1, 0, 1, 2, 127, -128, 2**31, 1e29, -1e29, 1e99, -1e308, np.inf, -np.inf, np.nan]


def places(value):
    """The keys that lead to each part of a JSON value."""
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield (key,)
        yield from ((key, *rest) for rest in places(value[key]))


def altered(arrays, dice):
    """With one array changed in its values, type or shape."""
    name = dice.choice(list(arrays))
    array = arrays[name].copy()
    with np.errstate(all="ignore"):
        where = dice.choice([dice.randrange(array.size), slice(None)])
        array.flat[where] = np.array(dice.choice([*ODD_NUMBERS, *array.flat[:8]])).astype(array.dtype)
        retyped = arrays[name].astype(dice.choice(["?", "u1", "i8", "f2", "f8"]))
    array = dice.choice([array] * 6 + [retyped, array[1:], array[:0], array[None], array.T, array[::-1]])
    return arrays | {name: array}

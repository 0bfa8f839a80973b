"""Tables on which a plain random split scores too well, and others on which it is right.

Each function gives a table with a column `y`, and fresh rows from the same source.
"""

import numpy as np
import pandas as pd

N_FRESH = 3000


def _measurements(random, n_rows, threshold=0):
    table = pd.DataFrame(random.normal(size=(n_rows, 4)).round(3), columns=list("abcd"))
    return table.assign(y=(table["a"] + 1.3 * random.normal(size=n_rows) > threshold).astype(int))


def _shuffled(table, random):
    return table.iloc[random.permutation(len(table))].reset_index(drop=True)


def tripled(random):
    return _shuffled(pd.concat([_measurements(random, 300)] * 3), random), _measurements(random, N_FRESH)


def oversampled(random):
    def balanced(n_rows):
        table = _measurements(random, n_rows, threshold=1.7)
        common = table[table["y"] == 0]
        rare = table[table["y"] == 1].sample(len(common), replace=True, random_state=random)
        return _shuffled(pd.concat([common, rare]), random)

    return balanced(600), balanced(2 * N_FRESH)


def patients(random):
    def visits(n_patients, first_id):
        table = _measurements(random, n_patients).assign(patient_id=first_id + random.permutation(n_patients))
        table = pd.concat([table] * 6, ignore_index=True)
        table[list("abcd")] += random.normal(scale=0.03, size=(len(table), 4)).round(3)
        return _shuffled(table, random)

    return visits(160, 1000), visits(N_FRESH // 3, 5000)


def drifting(random):
    """Most rows have a label that changes every ten days, which only the rows of those days can tell."""

    def days(first, n_days, n_rows):
        day = first + np.arange(n_rows) * n_days // n_rows
        table = _measurements(random, n_rows)
        flipped = random.random(n_days // 10 + 1)[(day - first) // 10] < 0.5
        table["y"] = np.where(table["b"] > 0.5, table["a"] > 0, flipped).astype(int)
        return table.assign(date=pd.Timestamp("2020-01-01") + pd.to_timedelta(day, "D"))

    return days(0, 450, 900), days(450, N_FRESH, N_FRESH)


def coarse(random):
    """400 cells, each with a label that only its own rows can tell."""
    labels = random.integers(2, size=(20, 20))

    def cells(n_rows):
        a, b = random.integers(20, size=(2, n_rows))
        return pd.DataFrame({"a": a, "b": b, "y": labels[a, b] ^ (random.random(n_rows) < 0.05)})

    return cells(1200), cells(N_FRESH)


def stores(random):
    effects = random.normal(scale=2, size=12)

    def sales(n_rows):
        table = _measurements(random, n_rows).assign(store_id=random.integers(12, size=n_rows))
        return table.assign(y=(effects[table["store_id"]] + table["a"] > 0).astype(int))

    return sales(600), sales(N_FRESH)


def postcodes(random):
    """The order of the postcodes tells the label, but most of those in new rows are new, and so have no code."""

    def addresses(n_rows):
        number = random.integers(3000, size=n_rows)
        table = _measurements(random, n_rows).assign(postcode=[f"P{code:04}" for code in number])
        return table.assign(y=(number < 1500).astype(int))

    return addresses(1200), addresses(N_FRESH)

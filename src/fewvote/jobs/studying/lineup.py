"""What a study compares: members, and combinations of them."""

from itertools import combinations
from typing import Any

import numpy as np
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier

from fewvote.models.columns import Columns


def default_members(columns: Columns, n_rows: int) -> dict[str, Any]:
    """Five classifiers that err in different ways. They take NaN and category codes."""
    coded = [place for place, name in enumerate(columns.names or ()) if name in columns.categories]
    one_hot = OneHotEncoder(handle_unknown="ignore", max_categories=20, sparse_output=False)
    numbers = make_pipeline(SimpleImputer(strategy="median", keep_empty_features=True), StandardScaler())
    scaled = make_column_transformer((one_hot, coded), remainder=numbers)
    return {
        "logistic": make_pipeline(scaled, LogisticRegression(max_iter=2000)),
        "naive_bayes": make_pipeline(scaled, GaussianNB(var_smoothing=0.1)),  # or rare categories would veto
        "neighbours": make_pipeline(scaled, KNeighborsClassifier(max(1, min(10, n_rows // 5)), weights="distance")),
        "tree": DecisionTreeClassifier(min_samples_leaf=5),
        "forest": RandomForestClassifier(50),
    }


def subsets(n_members: int, most: int, random: np.random.RandomState) -> list[tuple[int, ...]]:
    """Every set of two or more members, or if there are over `most`, the full set and a sample of all sizes."""
    if 2**n_members - n_members - 1 <= most:
        return [subset for size in range(2, n_members + 1) for subset in combinations(range(n_members), size)]
    chosen = {tuple(range(n_members))}
    while len(chosen) < most:
        chosen.add(tuple(sorted(random.permutation(n_members)[: random.randint(2, n_members)].tolist())))
    return sorted(chosen, key=lambda subset: (len(subset), subset))

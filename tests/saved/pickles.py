"""Which of the released pickles, all made under scikit-learn 1.9, the installed scikit-learn can use."""

import pytest
import sklearn

CHANGED_AFTER_1_9 = ["LogisticRegression", "sklearn.tree._tree"]


def skip_unless_usable(path):
    if sklearn.__version__.startswith("1.9."):
        return
    for name in CHANGED_AFTER_1_9:
        if name.encode() in path.read_bytes():
            pytest.skip(f"later versions of scikit-learn cannot use a {name} that 1.9 pickled")

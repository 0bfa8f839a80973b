"""Shrink a forest, save it, and draw its size curve as shrink-digits.png."""

import matplotlib.pyplot as plt
from sklearn.datasets import load_digits
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import train_test_split

import fewvote as fv

X, X_val, y, y_val = train_test_split(*load_digits(return_X_y=True), random_state=0)
forest = RandomForestClassifier(random_state=0).fit(X, y)

small = fv.shrink(forest, X, y, validation=(X_val, y_val), max_drop=0.01)
print(small.report_)
small.save("digits.fewvote")

figure, ax = plt.subplots(figsize=(7, 3.4), layout="constrained")
fv.plot.size_curve(small.report_, ax=ax)
before = small.report_.before
after = small.report_.after
ax.set_title(f"A forest on the digits, from {before.bytes:,} bytes to {after.bytes:,}")
figure.savefig("shrink-digits.png", dpi=110)

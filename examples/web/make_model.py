"""Write iris.mjs, which index.html imports. Run this in its folder, and then `python -m http.server`."""

from sklearn.datasets import load_iris
from sklearn.ensemble import RandomForestClassifier

import fewvote as fv

iris = load_iris(as_frame=True)
species = iris.target_names[iris.target]
forest = RandomForestClassifier(random_state=0).fit(iris.data, species)
small = fv.shrink(forest, iris.data, species, max_bytes=600)
small.save("iris.fewvote")
small.to_js("iris.mjs")

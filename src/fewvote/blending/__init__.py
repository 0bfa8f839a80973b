"""The job of `blend`: prediction files, the search for a recipe, submissions, and its result and report."""

"""The job of `shrink`: teachers, students, the search for a size, and its result and report."""

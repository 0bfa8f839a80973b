"""How the rows of a user's data depend on each other."""

from fewvote.jobs.structure.find import structure_of_rows, structure_of_table

__all__ = ["structure_of_rows", "structure_of_table"]

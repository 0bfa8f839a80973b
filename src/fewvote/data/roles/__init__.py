"""How the rows of a user's data depend on each other, and which of its columns are no features."""

from fewvote.data.roles.find import columns_of_rows, columns_of_table, find_structure, guess_target
from fewvote.data.roles.id_columns import evident_groups
from fewvote.data.roles.roles import NONE, Roles

__all__ = ["NONE", "Roles", "columns_of_rows", "columns_of_table", "evident_groups", "find_structure", "guess_target"]

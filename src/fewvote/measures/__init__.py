"""Scores of members, of pairs and of the whole vote."""

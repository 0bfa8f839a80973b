"""The search for the smallest model that keeps enough of the original."""

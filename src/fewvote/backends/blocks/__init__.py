"""Kernels for students, which take a block of rows through each split or weight at once."""

"""Kernels for nets and small trees, which take a block of rows through each split or weight at once."""

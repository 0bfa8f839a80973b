"""Read and write tables, and open the files that hold models."""

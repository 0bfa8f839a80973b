"""What is saved and shipped: input columns, trees, the link, the file format and a plain predictor. NumPy only."""

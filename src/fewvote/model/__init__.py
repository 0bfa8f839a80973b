"""What is saved and shipped: input columns, trees, the net, the link, the file format and a predictor. NumPy only."""

"""Ways to run a model: the fast predictor, ONNX and C. Each takes one model."""

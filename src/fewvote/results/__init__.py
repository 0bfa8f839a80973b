"""What the jobs return: models that predict, save and load."""

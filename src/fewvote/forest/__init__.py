"""Trees as flat arrays: predicting with them, cutting them and refitting their leaves."""

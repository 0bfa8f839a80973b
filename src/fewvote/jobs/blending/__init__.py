"""The parts of `blend`."""

"""The parts of `study`."""

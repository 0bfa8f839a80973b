"""The search for the best small combination, and its honest score."""

"""What all reports share: showing themselves in a terminal, as JSON or as a page."""

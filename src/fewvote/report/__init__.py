"""Reports: plain data that shows itself in a terminal, as JSON or as a page."""

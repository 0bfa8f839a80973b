"""Tables, their columns and their task, and how their rows are split."""

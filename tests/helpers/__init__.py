"""What several test files share. No test file imports another."""

from pathlib import Path

FIXTURES = Path(__file__).parents[1] / "fixtures"

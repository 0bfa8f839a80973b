"""The three jobs: choosing, validating and reporting."""

"""Files in and out: tables, prediction files, submissions and pickles."""

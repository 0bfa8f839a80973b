"""From anything fitted that predicts to a teacher: how it is asked, what it reads, and where its threshold lies."""

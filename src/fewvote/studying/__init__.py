"""The jobs that compare methods: `study` and `compare_pruners`."""

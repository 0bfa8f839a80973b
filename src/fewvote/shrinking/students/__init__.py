"""Distillation: a teacher labels a transfer set, and a small student learns from it."""

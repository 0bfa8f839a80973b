"""Compiling, threading and progress: what every layer runs on."""

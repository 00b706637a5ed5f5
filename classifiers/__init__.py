"""Textbook classifiers, written from scratch on NumPy and Numba."""

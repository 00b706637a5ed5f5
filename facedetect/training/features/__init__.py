"""Choosing stumps: candidate Haar features, their values on samples, the search among them, and Gentle AdaBoost."""

"""Fitting linear models: least squares and logistic regression."""

"""Every model of `classifiers`, compared on one set of Haar features."""

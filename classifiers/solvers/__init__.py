"""How each model is fitted quickly: searches, tree growing and optimisers."""

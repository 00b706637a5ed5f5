"""Training the networks, or the steps of stumps, that judge, box and mark what the cascade proposes."""

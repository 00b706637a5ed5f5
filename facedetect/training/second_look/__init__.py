"""Training the steps that align, rescore and mark what the cascade proposes."""

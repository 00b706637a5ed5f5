"""A Viola-Jones face detector."""

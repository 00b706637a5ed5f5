"""Learning a cascade from photos, and measuring it."""

"""What the models share: their base class, checks on input, and small numerical helpers."""

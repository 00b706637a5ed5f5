"""Training the default kind of cascade, and calibrating its scores."""

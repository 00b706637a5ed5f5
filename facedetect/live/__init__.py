"""A live camera, and the window that shows it."""

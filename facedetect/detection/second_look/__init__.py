"""The second look, which judges, boxes and marks the few candidates that the scan proposes."""

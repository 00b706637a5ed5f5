"""The report of a run: what the cascade does to held-out data, and the page that shows it."""

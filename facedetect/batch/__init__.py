"""What `detect-faces` runs: batches of files, on this machine or on a Dask cluster."""

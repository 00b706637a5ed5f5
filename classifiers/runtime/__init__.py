"""What every fast kernel stands on: compiling, threads and vector types."""

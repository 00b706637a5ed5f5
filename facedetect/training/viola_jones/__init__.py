"""Training the cascade of Viola and Jones (2001), which OpenCV can run."""

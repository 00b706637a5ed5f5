"""The detector of Viola and Jones (2001) as OpenCV 4 runs it, box for box, and OpenCV's cascade files."""

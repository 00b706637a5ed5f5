"""OpenCV's cascades: their XML files, and `CascadeClassifier`, which finds the same boxes as OpenCV 4."""

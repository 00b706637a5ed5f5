"""The windows to learn from: positives by distorting the objects, negatives by mining the photos."""

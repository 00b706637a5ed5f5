"""The images of a run: listed, decoded, cropped and kept."""

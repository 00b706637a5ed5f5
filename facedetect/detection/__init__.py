"""From a grey array to boxes: pyramid, channels, integral images, cascade, grouping."""

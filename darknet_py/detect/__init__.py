"""From pixels to boxes: reading, resizing, suppression, context rules and drawing."""

"""YOLO's text files: where they are, reading them, and writing them."""

"""The kinds of shape that can be scored."""

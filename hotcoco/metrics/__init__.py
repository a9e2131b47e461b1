"""What the pairs score."""

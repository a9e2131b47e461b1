"""What every format reads through: files, JSON, lines, CSV, XML and images."""

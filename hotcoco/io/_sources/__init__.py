"""What every format reads through: files, JSON, lines, CSV, XML, YAML and images."""

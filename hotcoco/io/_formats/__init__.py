"""A file or folder for each format, with its reader and its writer."""

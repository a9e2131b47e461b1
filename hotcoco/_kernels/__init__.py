"""The compiled loops. They trust their callers, release the GIL, and import nothing above them."""

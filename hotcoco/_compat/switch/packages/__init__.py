"""The packages that a switched program gets. Each borrows its names from hotcoco, and is imported by its own name."""

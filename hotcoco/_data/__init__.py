"""Datasets as columns, whatever form they came in. The engine imports this, and no reader.

`table` defines the columns, and `fields` settles their unusual values.
"""

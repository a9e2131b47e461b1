"""Every input, whatever its form, as a `Dataset` of columns.

`readers` chooses among the formats. `table` defines the columns, and `fields` settles their unusual values.
"""

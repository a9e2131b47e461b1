"""The one reader of tables: named columns from CSV, Parquet, JSON Lines or a data frame.

`opening` makes a `Sheet`, whose cells are read when they are asked for, and `headings` knows what columns are called.
"""

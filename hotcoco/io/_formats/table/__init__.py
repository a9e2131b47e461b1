"""Tables with a row for each object, or for each image: CSV, Parquet, JSON Lines and data frames."""

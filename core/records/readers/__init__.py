"""Readers that present text files, workbooks, Parquet files and frames as `Table` objects."""

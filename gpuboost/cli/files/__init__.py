"""Reading and writing users' CSV and Parquet files."""

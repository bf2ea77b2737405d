"""From jobs to stored results: chunks, the scheduler, its backends, and the Parquet store."""

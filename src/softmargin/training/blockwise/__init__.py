"""Linear classifiers on rows that are never in memory together: on disk, or in shards."""

"""What the computer allows: memory, cores, threads and files."""

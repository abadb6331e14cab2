"""What is written: whole files and folders, their versions, and the cache."""

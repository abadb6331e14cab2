"""The ways to fuse the pairs of a sample into its risk."""

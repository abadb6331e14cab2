"""MammoRegNet, the network that learns to align."""

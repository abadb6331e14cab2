"""The risk network and its parts."""

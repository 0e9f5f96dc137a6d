"""The keys, and loading a file into them."""

"""Make a prompt edit prove itself before it ships."""

__version__ = "0.1.0"

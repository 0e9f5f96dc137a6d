"""A Report in, a document out."""

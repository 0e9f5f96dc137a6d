"""A module per way of reaching a model, behind one protocol and one registry."""

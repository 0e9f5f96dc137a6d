"""Snapshots, notes, receipts, the shipping rule and hook installation."""

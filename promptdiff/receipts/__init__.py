"""The receipt format, the ledger of those that stand, and history."""

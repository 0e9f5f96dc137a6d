"""Whole chat files: plain turns, GitHub Models, Prompty and Dotprompt."""

"""How `init` marks a model that it had to guess."""

GUESS = "# a guess: name the one that production uses"


def has_guessed_model(suite: bytes, usual_model: str | None) -> bool:
    """Whether the model's line is still as `init` wrote it."""
    return f"model: {usual_model}  {GUESS}".encode() in suite.splitlines()

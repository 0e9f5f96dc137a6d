"""The part that ships: prompt, skills, functions, build command."""

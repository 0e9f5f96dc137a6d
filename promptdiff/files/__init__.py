"""The Source protocol, the disk, text, YAML/JSON/TOML, FILE#SELECTOR."""

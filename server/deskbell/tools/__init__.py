"""Finding, validating and running the functions behind tools."""

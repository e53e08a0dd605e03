"""Search by meaning: the embedding model, its server, and the vectors of a theme's passages."""

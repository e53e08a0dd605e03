"""What the demo model and the embedding model share: downloads, weight files, and a server process for each."""

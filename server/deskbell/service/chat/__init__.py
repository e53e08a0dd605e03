"""A conversation that is going on: who may write, starting its runs, and steering them."""

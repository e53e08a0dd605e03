"""What an answer rests on: the passages that it used, and the facts in it that the model was not given."""

"""Model APIs. Each provider turns a neutral prompt into one step of the model."""

"""The tools' side of a run: what the model is offered, and what becomes of its calls."""

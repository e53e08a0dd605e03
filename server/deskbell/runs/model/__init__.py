"""The model's side of a run: its prompt, the cap, retries, and the text that comes back."""

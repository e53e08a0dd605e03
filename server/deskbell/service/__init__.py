"""Use cases: what visitors, editors and programs can do, whichever door they come through."""

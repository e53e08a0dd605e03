"""One module a case. Each has `async def run(repeats)`, which yields `report.Comparison`s."""

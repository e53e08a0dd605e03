"""One module a case. Its `async def run` names the options it takes, and yields the results of `report`."""

"""Parsers live in a module of their own, since the consumer imports them."""

from deskbell import Parser


class Shout(Parser):
    def parse_response(self, response):
        return response.upper()


class Weather(Parser):
    tools = (
        {
            "type": "function",
            "name": "get_weather",
            "description": "The temperature in a city.",
            "parameters": {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]},
            "read_only": True,
        },
    )

    def __init__(self, readings):
        self.readings = readings

    def execute_functions(self, name, arguments, tool_call):
        if name != "get_weather":
            return None
        degrees = self.readings.get(arguments["city"])
        output = "No reading for that city." if degrees is None else f"{degrees} degrees celsius"
        return {"tool_call_id": tool_call.id, "output": output}

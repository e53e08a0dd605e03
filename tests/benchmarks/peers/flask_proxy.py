"""A plain proxy that streams inside the request. It stores nothing, so the browser sends the history."""

import json

import workload
from flask import Flask, Response, request
from openai import OpenAI

app, client = Flask(__name__), OpenAI()


@app.get("/healthz")
def health():
    return "ok"


@app.post("/chat")
def chat():
    return Response(answer(request.json["messages"]), content_type="text/event-stream")


def answer(items):
    while True:
        results = []
        for event in client.responses.create(**workload.request(workload.own_variant(), items)):
            if event.type == "response.output_text.delta":
                yield f"data: {json.dumps({'delta': event.delta})}\n\n"
            elif event.type == "response.output_item.done" and event.item.type == "function_call":
                results += workload.answered(event.item.to_dict())
        if not results:
            return
        items += results

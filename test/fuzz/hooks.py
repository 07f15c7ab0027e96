"""Schemathesis hooks for run.ts. They aim most calls at things that exist, and log each reply's status."""

import base64
import json
import os
import random

import schemathesis

with open("examples.json", encoding="utf-8") as file:
    EXAMPLES = json.load(file)
CHANCE = random.Random(os.environ["FUZZ_SEED"])
# A generated name is nobody's, so a call that kept it would end at "unknown agent".
NAMING = ("agent", "dataset", "model", "task_id", "user", "version", "verify", "url")
RIVALS = {"agent": "workflow", "user": "pool"}


def aim(given, example):
    for field in NAMING:
        if field in example and isinstance(given.get(field, example[field]), type(example[field])):
            given[field] = example[field]
            given.pop(RIVALS.get(field), None)


@schemathesis.hook
def before_call(context, case, kwargs):
    example = EXAMPLES[case.operation.label]
    if CHANCE.random() < 0.2:
        return
    if case.operation.path == "/mcp":
        case.headers["Accept"] = "application/json, text/event-stream"
        if not isinstance(case.body, bytes):
            case.body = {**example["body"], "params": {**example["body"]["params"], "arguments": {"input": case.body}}}
    case.path_parameters = dict(example["params"])
    for given, known in ((case.query, example["query"]), (case.body, example.get("body"))):
        if hasattr(given, "pop") and hasattr(given, "get") and isinstance(known, dict):
            aim(given, known)
    if case.query and "cursor" in case.query:
        # A generated cursor never decodes. These do, with keys of the wrong number and types.
        keys = CHANCE.choices([0, -1, 1.5, 1e300, "", "x", "\x00"], k=CHANCE.randint(1, 3))
        case.query["cursor"] = base64.urlsafe_b64encode(json.dumps(keys).encode()).decode()


@schemathesis.hook
def after_call(context, case, response):
    with open("replies.jsonl", "a", encoding="utf-8") as log:
        print(json.dumps([case.operation.label, response.status_code]), file=log)

"""Work for CPython: calls, dictionaries, strings, JSON, regular expressions and some arithmetic."""

import collections
import json
import re


def fibonacci(n):
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)


for _ in range(25):
    rows = [{"id": i, "name": f"user{i * 7919 % 1009}", "score": i / 7} for i in range(10_000)]
    text = json.dumps(rows)
    counts = collections.Counter(re.findall(r"user\d+", text))
    rows = sorted(json.loads(text), key=lambda row: (row["name"], -row["id"]))
    print(sum(row["score"] for row in rows if counts[row["name"]] > 9), fibonacci(25))

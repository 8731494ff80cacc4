"""Has `plan` pull orders from a paged JSON API, load them into SQLite and query them.

    python examples/plan/orders.py                     # prepared replies, in which one step fails
    python examples/plan/orders.py --model embedded    # a real model
    python examples/plan/orders.py --sandbox docker

The API is started here, on loopback, and wants a token. It is the only host that the sandbox can
reach, and the sandbox gets a placeholder for the token. For a backend that cannot do that,
`--files` hands over the same pages as files.
"""

import argparse
import json
import secrets
import sys
import tempfile
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from urllib.parse import urlsplit

import yaml

import sandsmith

TOKEN = secrets.token_urlsafe()
REGIONS = ("north", "south", "west")
PRODUCTS = ("anvil", "bellows", "chisel", "tongs")
ORDERS = [
    {"id": n, "region": REGIONS[n * n % 7 % 3], "product": PRODUCTS[n % 4], "amount": n * 37 % 90}
    for n in range(1, 51)
]
PAGES = {
    page: {"orders": ORDERS[page * 20 - 20 : page * 20], "next": page + 1 if page < 3 else None}
    for page in (1, 2, 3)
}
TASK = (
    '{source} Each page is JSON: {{"orders": [{{"id", "region", "product", "amount"}}], "next": '
    "the next page's number or null}}. Load all orders into the SQLite file orders.db. Then query "
    "the number of orders, the total amount by region, and the product with the largest total."
)


class Api(BaseHTTPRequestHandler):
    def do_GET(self):
        if self.headers["Authorization"] != f"Bearer {TOKEN}":
            self.send_error(401)
            return
        page = next((PAGES[n] for n in PAGES if self.path == f"/orders?page={n}"), None)
        self.send_response(200 if page else 404)
        self.end_headers()
        self.wfile.write(json.dumps(page).encode())

    def log_message(self, *args):
        pass


@contextmanager
def from_api():
    with HTTPServer(("127.0.0.1", 0), Api) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/orders"
        source = f"Fetch {url}?page=1 and on, with ORDERS_TOKEN as the bearer token."
        try:
            yield {"task": TASK.format(source=source)}, url
        finally:
            server.shutdown()


@contextmanager
def from_files():
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, f"page-{number}.json") for number in PAGES]
        for file, page in zip(files, PAGES.values(), strict=True):
            file.write_text(json.dumps(page))
        yield {"task": TASK.format(source="Read page-1.json and on."), "files": files}, None


def run(sandbox, *, files=False, model=None, out="orders-out"):
    with (from_files if files else from_api)() as (inputs, url):
        script = yaml.safe_load(Path(__file__).with_name("replies.yaml").read_text())
        fetch = script["from_api"].replace("URL", url) if url else script["from_files"]
        llm = {
            "models": {"reasoning": model or "scripted"},
            "options": {"scripted": {"replies": [script["plan"], fetch, *script["then"]]}},
        }
        if url:
            hosts = [urlsplit(url).netloc]
            token = {"value": TOKEN, "hosts": hosts}
            sandbox = {**sandbox, "allow_hosts": hosts, "secrets": {"ORDERS_TOKEN": token}}
        with sandsmith.Sandsmith({"llm": llm, "sandbox": {"preload": [], **sandbox}}) as app:
            return app.build_graph("plan").invoke({**inputs, "output_dir": out})


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--files", action="store_true")
    parser.add_argument("--sandbox", default="subprocess")
    parser.add_argument("--model")
    parser.add_argument("--out", default="orders-out")
    flags = parser.parse_args()
    result = run({"mode": flags.sandbox}, files=flags.files, model=flags.model, out=flags.out)
    for step in result["steps"]:
        print(f"{step['number']}. {step['status']} (attempts: {step['attempts']}):", end=" ")
        print(step["description"])
    print(result["summary"] or "", *result["warnings"], *result["errors"], sep="\n")
    print("Saved", *result["artifacts"], result["notebook"])
    return 0 if result["status"] == "done" else 1


if __name__ == "__main__":
    sys.exit(main())

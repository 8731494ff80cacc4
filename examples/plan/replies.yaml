# Model-written replies for orders.py. They exercise the workflow and say nothing about a model.
plan:
  steps:
    - Gather the orders from every page.
    - Load the orders into orders.db.
    - Count the orders.
    - Total the amounts by region.
    - Find the product with the largest total.

from_api: |
  import json, os, urllib.request
  login = {"Authorization": "Bearer " + os.environ["ORDERS_TOKEN"]}
  print("logging in with", login)
  orders, page = [], 1
  while page:
      request = urllib.request.Request(f"URL?page={page}", headers=login)
      body = json.load(urllib.request.urlopen(request))
      orders += body["orders"]
      page = body["next"]
  print("first order:", orders[0])

from_files: |
  import json
  from pathlib import Path
  orders, page = [], 1
  while page:
      body = json.loads(Path(f"page-{page}.json").read_text())
      orders += body["orders"]
      page = body["next"]
  print("first order:", orders[0])

then:
  - |
    import sqlite3
    db = sqlite3.connect("orders.db")
    with db:
        db.execute("CREATE TABLE orders (id PRIMARY KEY, region, product, amount)")
        db.executemany("INSERT INTO orders VALUES (:id, :region, :product, :amount)", orders)
  - |
    print("orders:", db.execute("SELECT COUNT(*) FROM orders").fetchone()[0])
  # There is no column `price`, so this attempt fails and the next one mends it.
  - |
    print(db.execute("SELECT region, SUM(price) FROM orders GROUP BY region").fetchall())
  - |
    print(db.execute("SELECT region, SUM(amount) FROM orders GROUP BY region").fetchall())
  - |
    query = "SELECT product, SUM(amount) FROM orders GROUP BY product ORDER BY 2 DESC"
    print(db.execute(query).fetchone())
  - >-
    There are 50 orders. North totals 322, south 1,312 and west 631.
    The best product is chisel, with 626.

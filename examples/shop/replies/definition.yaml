# Model-written replies for the tutorial: a reading under the notes, and two programs.
- notes: [1]
  program:
    name: top_customers_by_revenue
    description: The {count} customers whose completed orders have the highest total amount
    calculation: >-
      Keep completed orders, add up their amount by customer, and keep the count highest.
    tables:
      - {name: orders, columns: [customer_id, status, amount]}
      - {name: customers, columns: [customer_id, name]}
    joins:
      - table: orders
        columns: [customer_id]
        other_table: customers
        other_columns: [customer_id]
    parameters: [{name: count, type: integer, default: 3}]
    answer:
      - name: customers
        type: table
        ordered: true
        columns: [{name: name, type: text}, {name: total, type: number}]
        keys: [name]
- |
  ```python
  def run(tables, count=3):
      """Rank customers by the amount of their completed orders."""
      rows = tables["orders"].merge(tables["customers"], on="customer_id")
      rows = rows[rows["status"] == "completed"]
      totals = rows.groupby("name")["amount"].sum().nlargest(count)
      return {"customers": totals.reset_index(name="total").to_dict("records")}
  ```
- |
  ```python
  def run(tables, count=3):
      """Rank customers by the amount of their completed orders."""
      orders, customers = tables["orders"], tables["customers"]
      orders = orders[orders["status"].isin(["completed"])]
      totals = customers["customer_id"].map(orders.groupby("customer_id")["amount"].sum())
      best = customers.assign(total=totals).dropna().sort_values("total", ascending=False)
      return {"customers": best.head(count)[["name", "total"]].to_dict("records")}
  ```

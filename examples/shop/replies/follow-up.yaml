# Model-written replies for the tutorial: the whole question, a reading and two programs.
- question: Who are the top 3 customers by revenue in Germany?
- assumptions: [Revenue is the amount of every order.]
  program:
    name: top_customers_in_country
    description: The {count} customers in {country} whose orders have the highest total amount
    calculation: >-
      Keep the customers in country, add up the amount of their orders, and keep the count highest.
    tables:
      - {name: orders, columns: [customer_id, amount]}
      - {name: customers, columns: [customer_id, name, country]}
    joins:
      - table: orders
        columns: [customer_id]
        other_table: customers
        other_columns: [customer_id]
    parameters: [{name: count, type: integer, default: 3}, {name: country, type: string, default: Germany}]
    answer:
      - name: customers
        type: table
        ordered: true
        columns: [{name: name, type: text}, {name: total, type: number}]
        keys: [name]
- |
  ```python
  def run(tables, count=3, country="Germany"):
      """Rank one country's customers by the amount of their orders."""
      rows = tables["orders"].merge(tables["customers"], on="customer_id")
      rows = rows[rows["country"] == country]
      totals = rows.groupby("name")["amount"].sum().nlargest(count)
      return {"customers": totals.reset_index(name="total").to_dict("records")}
  ```
- |
  ```python
  def run(tables, count=3, country="Germany"):
      """Rank one country's customers by the amount of their orders."""
      orders, customers = tables["orders"], tables["customers"]
      customers = customers[customers["country"].isin([country])]
      totals = customers["customer_id"].map(orders.groupby("customer_id")["amount"].sum())
      best = customers.assign(total=totals).dropna().sort_values("total", ascending=False)
      return {"customers": best.head(count)[["name", "total"]].to_dict("records")}
  ```

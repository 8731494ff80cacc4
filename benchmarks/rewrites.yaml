# Ten slow pandas functions, each with one test, a right rewrite, and two wrong rewrites that pass
# the test. A wrong one is the right one with a text replaced. All of it is model-written.

- name: shipping
  old: |
    def f(parcels: pd.DataFrame) -> pd.Series:
        fees = []
        for _, parcel in parcels.iterrows():
            if parcel["value"] >= 50:
                fees.append(0.0)
            elif parcel["zone"] == "abroad":
                fees.append(12.5)
            else:
                fees.append(4.0)
        return pd.Series(fees, index=parcels.index, dtype=float)
  test: |
    parcels = pd.DataFrame({"value": [20.0, 80.0, 10.0], "zone": ["home", "home", "abroad"]})
    assert f(parcels).tolist() == [4.0, 0.0, 12.5]
  right: |
    def f(parcels: pd.DataFrame) -> pd.Series:
        paid = np.where(parcels["zone"] == "abroad", 12.5, 4.0)
        return pd.Series(np.where(parcels["value"] >= 50, 0.0, paid), index=parcels.index)
  wrong:
    the boundary is excluded: [">= 50", "> 50"]
    every other zone counts as abroad: ['== "abroad"', '!= "home"']

- name: mean by group
  old: |
    def f(readings: pd.DataFrame) -> dict:
        seen = {}
        for _, row in readings.iterrows():
            if pd.notna(row["station"]) and pd.notna(row["level"]):
                seen.setdefault(row["station"], []).append(row["level"])
        return {station: sum(seen[station]) / len(seen[station]) for station in sorted(seen)}
  test: |
    readings = pd.DataFrame({"station": ["a", "a", "b"], "level": [1.0, 3.0, 5.0]})
    assert f(readings) == {"a": 2.0, "b": 5.0}
  right: |
    def f(readings: pd.DataFrame) -> dict:
        return readings.dropna(subset=["level"]).groupby("station")["level"].mean().to_dict()
  wrong:
    gaps count as zero: ['dropna(subset=["level"])', 'fillna({"level": 0})']
    the median is taken: [".mean()", ".median()"]

- name: latest row
  old: |
    def f(log: pd.DataFrame) -> pd.DataFrame:
        latest = {}
        for position in range(len(log)):
            row = log.iloc[position]
            if pd.isna(row["device"]) or pd.isna(row["at"]):
                continue
            if row["device"] not in latest or row["at"] >= log.iloc[latest[row["device"]]]["at"]:
                latest[row["device"]] = position
        return log.iloc[[latest[device] for device in sorted(latest)]].reset_index(drop=True)
  test: |
    at = pd.to_datetime(["2024-03-01", "2024-03-02", "2024-03-05"])
    log = pd.DataFrame({"device": ["x", "y", "x"], "at": at, "state": ["on", "on", "off"]})
    assert f(log)["state"].tolist() == ["off", "on"]
  right: |
    def f(log: pd.DataFrame) -> pd.DataFrame:
        known = log.dropna(subset=["device", "at"]).sort_values("at", kind="stable")
        last = known.drop_duplicates("device", keep="last")
        return last.sort_values("device").reset_index(drop=True)
  wrong:
    the log is assumed to be in order: ['.sort_values("at", kind="stable")', ""]
    cells of different rows are mixed:
      ['drop_duplicates("device", keep="last")', 'groupby("device", as_index=False).last()']

- name: lookup
  old: |
    def f(loans: pd.DataFrame, books: pd.DataFrame) -> pd.DataFrame:
        titles = []
        for code in loans["code"]:
            found = books[books["code"] == code]
            titles.append(found["title"].iloc[0] if len(found) else "unknown")
        return loans.assign(title=titles)
  test: |
    loans = pd.DataFrame({"code": [2, 1, 2], "reader": ["Ann", "Bo", "Cy"]})
    books = pd.DataFrame({"code": [1, 2], "title": ["Emma", "Ulysses"]})
    assert f(loans, books)["title"].tolist() == ["Ulysses", "Emma", "Ulysses"]
  right: |
    def f(loans: pd.DataFrame, books: pd.DataFrame) -> pd.DataFrame:
        known = books.dropna(subset=["code"]).drop_duplicates("code")
        titles = dict(zip(known["code"], known["title"]))
        return loans.assign(title=[titles.get(code, "unknown") for code in loans["code"]])
  wrong:
    the last of two books wins: ['.drop_duplicates("code")', ""]
    an unknown book has no title: [', "unknown")', ")"]

- name: overdue
  old: |
    def f(bills: pd.DataFrame, today: pd.Timestamp, grace: int = 14) -> list:
        late = []
        for _, bill in bills.iterrows():
            if bill["state"] not in ("paid", "void") and (today - bill["due"]).days > grace:
                late.append(bill["number"])
        return late
  test: |
    due = pd.to_datetime(["2024-01-01", "2024-01-01", "2024-05-30"])
    bills = pd.DataFrame({"number": ["A", "B", "C"], "state": ["open", "paid", "open"], "due": due})
    assert f(bills, pd.Timestamp("2024-06-01")) == ["A"]
  right: |
    def f(bills: pd.DataFrame, today: pd.Timestamp, grace: int = 14) -> list:
        unpaid = ~bills["state"].isin(["paid", "void"])
        return bills.loc[unpaid & ((today - bills["due"]).dt.days > grace), "number"].tolist()
  wrong:
    void bills are chased: ['"paid", "void"', '"paid"']
    hours count: [").dt.days > grace", ") > pd.Timedelta(days=grace)"]

- name: clean text
  old: |
    def f(people: pd.DataFrame) -> pd.DataFrame:
        out = people.copy()
        for label in out.index:
            email = out.loc[label, "email"]
            if isinstance(email, str):
                out.loc[label, "email"] = email.strip().lower()
        return out
  test: |
    people = pd.DataFrame({"email": ["Ann@Example.org", "bo@example.org"], "age": [30, 41]})
    assert f(people)["email"].tolist() == ["ann@example.org", "bo@example.org"]
  right: |
    def f(people: pd.DataFrame) -> pd.DataFrame:
        out = people.copy()
        out["email"] = out["email"].str.strip().str.lower()
        return out
  wrong:
    the argument is changed: ["people.copy()", "people"]
    inner spaces go too: [".str.strip()", '.str.replace(" ", "")']

- name: running balance
  old: |
    def f(entries: pd.DataFrame) -> pd.DataFrame:
        balance, balances = 0.0, []
        for _, entry in entries.iterrows():
            if pd.notna(entry["amount"]):
                balance += -entry["amount"] if entry["side"] == "debit" else entry["amount"]
            balances.append(balance)
        return entries.assign(balance=balances)
  test: |
    entries = pd.DataFrame({"side": ["credit", "debit", "credit"], "amount": [10.0, 4.0, 1.5]})
    assert f(entries)["balance"].tolist() == [10.0, 6.0, 7.5]
  right: |
    def f(entries: pd.DataFrame) -> pd.DataFrame:
        signed = entries["amount"].fillna(0) * np.where(entries["side"] == "debit", -1, 1)
        return entries.assign(balance=signed.cumsum())
  wrong:
    a gap leaves a gap: [".fillna(0)", ""]
    the result is aligned by the wrong labels: ["signed.cumsum()", "pd.Series(signed.cumsum().values)"]

- name: top
  old: |
    def f(games: pd.DataFrame, n: int = 2) -> list:
        totals = {}
        for _, game in games.dropna().iterrows():
            totals[game["player"]] = totals.get(game["player"], 0) + game["points"]
        return sorted(totals, key=lambda player: (-totals[player], player))[:n]
  test: |
    games = pd.DataFrame({"player": ["a", "b", "c", "b"], "points": [5, 4, 1, 3]})
    assert f(games) == ["b", "a"]
  right: |
    def f(games: pd.DataFrame, n: int = 2) -> list:
        totals = games.dropna().groupby("player")["points"].sum()
        return totals.sort_values(ascending=False, kind="stable").head(n).index.tolist()
  wrong:
    ties go to the first seen: ['groupby("player")', 'groupby("player", sort=False)']
    equal games count once: [".dropna()", ".dropna().drop_duplicates()"]

- name: bands
  old: |
    def f(ages: pd.Series) -> dict:
        counts = {"child": 0, "adult": 0, "senior": 0}
        for _, row in ages.to_frame("age").iterrows():
            if row["age"] < 18:
                counts["child"] += 1
            elif row["age"] < 65:
                counts["adult"] += 1
            elif row["age"] >= 65:
                counts["senior"] += 1
        return counts
  test: |
    assert f(pd.Series([4, 30, 40, 80])) == {"child": 1, "adult": 2, "senior": 1}
  right: |
    def f(ages: pd.Series) -> dict:
        edges, names = [-np.inf, 18, 65, np.inf], ["child", "adult", "senior"]
        return pd.cut(ages, edges, labels=names, right=False).value_counts(sort=False).to_dict()
  wrong:
    the bands are closed on the other side: [", right=False", ""]
    empty bands are left out: [".to_dict()", ".loc[lambda counts: counts > 0].to_dict()"]

- name: monthly
  old: |
    def f(sales: pd.DataFrame) -> dict:
        totals = {}
        for _, sale in sales.iterrows():
            if pd.isna(sale["day"]) or not sale["units"] > 0:
                continue
            month = sale["day"][:7]
            totals[month] = totals.get(month, 0) + sale["units"]
        return dict(sorted(totals.items()))
  test: |
    sales = pd.DataFrame({"day": ["2024-01-03", "2024-01-20", "2024-02-01"], "units": [2, 3, 4]})
    assert f(sales) == {"2024-01": 5, "2024-02": 4}
  right: |
    def f(sales: pd.DataFrame) -> dict:
        sold = sales[sales["units"] > 0]
        return sold.groupby(sold["day"].str[:7])["units"].sum().to_dict()
  wrong:
    returns are counted: ['["units"] > 0', '["units"] != 0']
    every year is the same: ['sold["day"].str[:7]', '"2024-" + sold["day"].str[5:7]']

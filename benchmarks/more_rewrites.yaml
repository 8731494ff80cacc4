# Ten more functions in the form of rewrites.yaml. They were written after the comparison, to test
# it on code that it was not developed with. All of it is model-written.

- name: discount tiers
  old: |
    def f(carts: pd.DataFrame) -> list:
        prices = []
        for _, cart in carts.iterrows():
            price = cart["price"] * cart["count"]
            if cart["count"] >= 10 and cart["member"]:
                price *= 0.8
            elif cart["count"] >= 10 or cart["member"]:
                price *= 0.9
            prices.append(price)
        return prices
  test: |
    carts = pd.DataFrame({"price": [2.0, 1.0], "count": [1, 20], "member": [False, True]})
    assert f(carts) == [2.0, 16.0]
  right: |
    def f(carts: pd.DataFrame) -> list:
        bulk, member = carts["count"] >= 10, carts["member"]
        factor = np.select([bulk & member, bulk | member], [0.8, 0.9], 1.0)
        return (carts["price"] * carts["count"] * factor).tolist()
  wrong:
    a member who buys little pays in full: ["bulk | member", "bulk"]
    ten is not bulk: [">= 10", "> 10"]

- name: fill within group
  old: |
    def f(meters: pd.DataFrame) -> pd.DataFrame:
        out, last = meters.copy(), {}
        for label, row in meters.iterrows():
            if pd.isna(row["meter"]):
                continue
            if pd.notna(row["reading"]):
                last[row["meter"]] = row["reading"]
            elif row["meter"] in last:
                out.loc[label, "reading"] = last[row["meter"]]
        return out
  test: |
    meters = pd.DataFrame({"meter": ["a", "a", "b", "b"], "reading": [1.0, None, 5.0, None]})
    assert f(meters)["reading"].tolist() == [1.0, 1.0, 5.0, 5.0]
  right: |
    def f(meters: pd.DataFrame) -> pd.DataFrame:
        earlier = meters.groupby("meter")["reading"].ffill()
        return meters.assign(reading=meters["reading"].fillna(earlier))
  wrong:
    readings leak between meters: ['.groupby("meter")', ""]
    only one gap is filled: ["ffill()", "ffill(limit=1)"]

- name: moving average
  old: |
    def f(levels: pd.Series, days: int = 3) -> pd.Series:
        means = []
        for end in range(len(levels)):
            window = levels.iloc[max(0, end - days + 1) : end + 1]
            means.append(window.mean())
        return pd.Series(means, index=levels.index, dtype=float)
  test: |
    assert f(pd.Series([2.0, 4.0, 6.0, 8.0])).tolist() == [2.0, 3.0, 4.0, 6.0]
  right: |
    def f(levels: pd.Series, days: int = 3) -> pd.Series:
        return levels.rolling(days, min_periods=1).mean()
  wrong:
    the window is fixed: ["rolling(days,", "rolling(3,"]
    gaps are dropped first: ["levels.rolling", "levels.dropna().rolling"]

- name: never ordered
  old: |
    def f(members: pd.DataFrame, visits: pd.DataFrame) -> list:
        absent = []
        for _, member in members.iterrows():
            own = visits[visits["card"] == member["card"]]
            if not (own["minutes"] > 5).any():
                absent.append(member["name"])
        return absent
  test: |
    members = pd.DataFrame({"card": [1, 2, 3], "name": ["Ann", "Bo", "Cy"]})
    visits = pd.DataFrame({"card": [1, 1], "minutes": [30, 45]})
    assert f(members, visits) == ["Bo", "Cy"]
  right: |
    def f(members: pd.DataFrame, visits: pd.DataFrame) -> list:
        seen = visits.loc[visits["minutes"] > 5, "card"].dropna()
        return members.loc[~members["card"].isin(seen), "name"].tolist()
  wrong:
    two missing cards match: [".dropna()", ""]
    names are given once: ['"name"].tolist()', '"name"].unique().tolist()']

- name: share of group
  old: |
    def f(votes: pd.DataFrame) -> pd.DataFrame:
        shares = []
        for _, row in votes.iterrows():
            total = votes.loc[votes["ward"] == row["ward"], "count"].sum()
            shares.append(row["count"] / total if total > 0 else 0.0)
        return votes.assign(share=shares)
  test: |
    votes = pd.DataFrame({"ward": ["n", "n", "s"], "count": [30, 10, 5]})
    assert f(votes)["share"].tolist() == [0.75, 0.25, 1.0]
  right: |
    def f(votes: pd.DataFrame) -> pd.DataFrame:
        totals = votes.groupby("ward")["count"].transform("sum")
        return votes.assign(share=(votes["count"] / totals).where(totals > 0, 0.0))
  wrong:
    an empty ward divides by zero: [".where(totals > 0, 0.0)", ""]
    shares are rounded: [", 0.0))", ", 0.0).round(4))"]

- name: search titles
  old: |
    def f(papers: pd.DataFrame, word: str) -> list:
        found = []
        for _, paper in papers.iterrows():
            if isinstance(paper["title"], str) and word.lower() in paper["title"].lower():
                found.append(paper["year"])
        return found
  test: |
    papers = pd.DataFrame({"title": ["On Bees", "Ants", "More bees"], "year": [1990, 1991, 1992]})
    assert f(papers, "bees") == [1990, 1992]
  right: |
    def f(papers: pd.DataFrame, word: str) -> list:
        hits = papers["title"].str.lower().str.contains(word.lower(), regex=False, na=False)
        return papers.loc[hits, "year"].tolist()
  wrong:
    the word is read as a pattern: [", regex=False", ""]
    the word keeps its capitals: ["word.lower()", "word"]

- name: sessions
  old: |
    def f(clicks: pd.DataFrame) -> int:
        sessions, last = 0, {}
        for _, click in clicks.dropna().sort_values("at").iterrows():
            before = last.get(click["user"])
            if before is None or click["at"] - before > pd.Timedelta(minutes=30):
                sessions += 1
            last[click["user"]] = click["at"]
        return sessions
  test: |
    at = pd.to_datetime(["2024-01-01 09:00", "2024-01-01 09:10", "2024-01-01 12:00", "2024-01-01 15:00"])
    assert f(pd.DataFrame({"user": ["a", "a", "a", "b"], "at": at})) == 3
  right: |
    def f(clicks: pd.DataFrame) -> int:
        pauses = clicks.dropna().sort_values("at").groupby("user")["at"].diff()
        return int((pauses.isna() | (pauses > pd.Timedelta(minutes=30))).sum())
  wrong:
    a pause of exactly half an hour ends a session: ["pauses > ", "pauses >= "]
    whole days are lost: ["pauses > pd.Timedelta(minutes=30)", "pauses.dt.seconds > 1800"]

- name: rank
  old: |
    def f(race: pd.DataFrame) -> pd.DataFrame:
        done = race[race["seconds"].notna()]
        places = [1 + int((done["seconds"] < own).sum()) for own in done["seconds"]]
        return done.assign(place=places)
  test: |
    race = pd.DataFrame({"runner": ["a", "b", "c"], "seconds": [61.5, 59.0, 70.2]})
    assert f(race)["place"].tolist() == [2, 1, 3]
  right: |
    def f(race: pd.DataFrame) -> pd.DataFrame:
        done = race.dropna(subset=["seconds"])
        return done.assign(place=done["seconds"].rank(method="min").astype(int))
  wrong:
    no place is skipped after a tie: ['"min"', '"dense"']
    a runner with no name is dropped: ['subset=["seconds"]', ""]

- name: outliers
  old: |
    def f(weights: pd.Series, limit: float = 1.5) -> list:
        odd = []
        for label, weight in weights.items():
            if abs(weight - weights.mean()) > limit * weights.std():
                odd.append(label)
        return odd
  test: |
    assert f(pd.Series([1.0, 1.1, 0.9, 1.0, 1.2, 9.0])) == [5]
  right: |
    def f(weights: pd.Series, limit: float = 1.5) -> list:
        far = (weights - weights.mean()).abs() > limit * weights.std()
        return weights.index[far].tolist()
  wrong:
    the deviation is the population's: ["std()", "std(ddof=0)"]
    low values are missed: [".abs()", ""]

- name: weekday totals
  old: |
    def f(shifts: pd.DataFrame) -> dict:
        hours = {}
        for _, shift in shifts.dropna().iterrows():
            if shift["day"].weekday() < 5:
                hours[shift["nurse"]] = hours.get(shift["nurse"], 0.0) + min(shift["hours"], 12.0)
        return dict(sorted(hours.items()))
  test: |
    day = pd.to_datetime(["2024-01-01", "2024-01-02", "2024-01-07"])
    shifts = pd.DataFrame({"nurse": ["a", "b", "a"], "day": day, "hours": [8.0, 14.0, 6.0]})
    assert f(shifts) == {"a": 8.0, "b": 12.0}
  right: |
    def f(shifts: pd.DataFrame) -> dict:
        known = shifts.dropna()
        week = known[known["day"].dt.weekday < 5]
        return week["hours"].clip(upper=12.0).groupby(week["nurse"]).sum().to_dict()
  wrong:
    Saturday is a weekday: ["< 5", "<= 5"]
    the total is capped and not each shift:
      ['.clip(upper=12.0).groupby(week["nurse"]).sum()', '.groupby(week["nurse"]).sum().clip(upper=12.0)']

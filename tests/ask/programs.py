"""Model-written programs: for each question a spec, two right ones and plausible wrong ones.

They were written to the specs without sight of the validators. Don't bend one to pass.

Each is the body of `run`, after any top-level code and a line of `---`.
"""

import statistics
from collections.abc import Callable
from dataclasses import dataclass
from textwrap import indent

import numpy as np

from tests.ask.intents import plan, table

IMPORTS = {
    "math.": "import math",
    "statistics.": "import statistics",
    "warnings.": "import warnings",
    "Counter(": "from collections import Counter",
    "np.": "import numpy as np",
    "pd.": "import pandas as pd",
    "stats.": "from scipy import stats",
}


@dataclass(frozen=True)
class Case:
    """`wrong` is keyed by the mistake. `expect` gives the result from the orchard, or is it."""

    question: str
    intent: dict
    right: tuple[str, str]
    wrong: dict[str, str]
    expect: Callable | dict | None = None
    csv: str | None = None

    def program(self, text):
        top, _, body = text.rpartition("---\n")
        imports = "".join(f"{line}\n" for use, line in IMPORTS.items() if use in text)
        parameters = "".join(
            f", {p['name']}={p['default']!r}" for p in self.intent["program"]["parameters"]
        )
        body = indent(f'"""Answer: {self.question}"""\n{body}', "    ")
        return f"{imports}\n{top}\ndef run(df{parameters}):\n{body}\n".lstrip()


def spec(calculation, *columns, given=None, in_order=False, **answer):
    return plan(
        *columns,
        answer=answer,
        parameters=given,
        calculation=calculation,
        row_order_matters=in_order,
    )


def mean(values):
    return statistics.fmean(value for value in values if value == value)


ORDERS = "customer,revenue\nAda,2500\nBo,4500\nAda,2100\nCy,900\nBo,4200\nDi,3000\nEd,1500\nDi,1800\nCy,700\nEd,2900\nFay,4000\n"
WIND = "wind speed,wind direction,pressure\n12.5,NW,1002\n3.1,S,1021\n8.4,W,1011\n15.2,NW,998\n5.5,E,1016\n9.9,W,1012\n1.2,S,1025\n"
CHANGES = "day,change\n1,-2.5\n2,0.4\n3,1.0\n4,3.2\n5,-0.3\n6,0.0\n7,1.7\n8,-1.0\n9,-4.1\n10,0.9\n"
WINNERS = "venue,winner\nOslo,Kim\nBern,Ana\nRiga,Lee\nCork,Uma\nGraz,Bob\nLyon,Joy\n"
GOALS = "team,goals\nOwls,7\nBees,9\nRams,4\nFoxes,9\nElks,7\nCubs,2\n"
WEIGHTS = "parcel,weight\na,12.5\nb,7\nc,about ten\nd,3.5\ne,9\nf,heavy\ng,8\n"
TAGS = 'title,tags\nA,"art;food"\nB,"party;music"\nC,art\nD,"food;smart"\nE,"music;art;food"\nF,music\n'

PERCENT = {"type": "number", "unit": "percent"}
RANKING = {"type": "list", "ordered": True}

CASES = {
    "mean": Case(
        "What is the mean height?",
        spec("The mean of height.", "height", mean="number"),
        (
            "return {'mean': df['height'].mean()}",
            "h = df['height'].dropna()\nreturn {'mean': h.sum() / len(h)}",
        ),
        {
            "head only": "return {'mean': df['height'].head().mean()}",
            "unseeded sample": "return {'mean': df['height'].sample(frac=0.5).mean()}",
        },
        lambda t: {"mean": mean(t.height)},
    ),
    "median with gaps": Case(
        "What is the median yield?",
        spec(
            "The median of the column, without missing values.",
            given={"column": "yield_kg"},
            median="number",
        ),
        (
            "return {'median': df[column].median()}",
            "return {'median': float(np.nanpercentile(df[column].to_numpy(), 50))}",
        ),
        {
            "gaps as zero": "return {'median': df[column].fillna(0).median()}",
            "not a number": "return {'median': np.median(df[column].to_numpy())}",
        },
        lambda t: {"median": statistics.median(t.yield_kg.dropna())},
    ),
    "rows": Case(
        "How many trees are there?",
        spec("Count the rows: each is a tree.", trees="integer"),
        ("return {'trees': len(df)}", "return {'trees': df['tree_id'].nunique()}"),
        {
            "typed in": "return {'trees': 5}",
            "complete rows only": "return {'trees': len(df.dropna())}",
        },
        {"trees": 120},
    ),
    "query with a parameter": Case(
        "How many trees have at least 3 branches?",
        spec(
            "Count the rows with branches >= least.",
            "branches",
            given={"least": 3},
            trees="integer",
        ),
        (
            "return {'trees': len(df.query('branches >= @least'))}",
            "return {'trees': int(df['branches'].ge(least).sum())}",
        ),
        {
            "strict bound": "return {'trees': len(df.query('branches > @least'))}",
            "length of the mask": "return {'trees': len(df['branches'] >= least)}",
        },
        lambda t: {"trees": sum(n >= 3 for n in t.branches)},
    ),
    "filter": Case(
        "What is the mean girth of Cox trees?",
        spec(
            "The mean girth of the rows of that variety.",
            "variety",
            "girth",
            given={"variety": "Cox"},
            girth="number",
        ),
        (
            "return {'girth': df.loc[df['variety'] == variety, 'girth'].mean()}",
            "return {'girth': df.groupby('variety')['girth'].mean().get(variety)}",
        ),
        {
            "ignored filter": "return {'girth': df['girth'].mean()}",
            "filter made and not used": "rows = df[df['variety'] == variety]\nreturn {'girth': df['girth'].mean()}",
        },
        lambda t: {"girth": mean(t.girth[t.variety == "Cox"])},
    ),
    "groups in another order": Case(
        "What is the mean height by plot?",
        spec(
            "The mean height of each plot.",
            "plot",
            "height",
            plots=table("plot", plot="text", height="number"),
        ),
        (
            "return {'plots': df.groupby('plot', as_index=False)['height'].mean().to_dict('records')}",
            "names = sorted(df['plot'].dropna().unique(), reverse=True)\n"
            "return {'plots': [{'plot': p, 'height': df.loc[df['plot'] == p, 'height'].mean()} for p in names]}",
        ),
        {
            "one group of three": "rows = []\nfor name, group in df.groupby('plot'):\n    row = {'plot': name, 'height': group['height'].mean()}\nrows.append(row)\nreturn {'plots': rows}",
            "labels out of step": "means = df.groupby('plot')['height'].mean()\nreturn {'plots': [{'plot': p, 'height': m} for p, m in zip(df['plot'].value_counts().index, means)]}",
        },
        lambda t: {
            "plots": [
                {"plot": p, "height": mean(t.height[t["plot"] == p])}
                for p in ("north", "ridge", "south")
            ]
        },
    ),
    "many equal groups": Case(
        "How many readings does each sensor have?",
        spec(
            "Count the rows of each sensor.",
            "sensor",
            sensors=table("sensor", sensor="text", readings="integer"),
        ),
        (
            "return {'sensors': df.groupby('sensor').size().reset_index(name='readings').to_dict('records')}",
            "return {'sensors': [{'sensor': s, 'readings': n} for s, n in Counter(df['sensor'].dropna()).items()]}",
        ),
        {
            "first groups only": "return {'sensors': df['sensor'].value_counts().head(1000).reset_index(name='readings').to_dict('records')}"
        },
        {"sensors": [{"sensor": f"s{n:04}", "readings": 2} for n in range(6000)]},
        "sensor,level\n" + "".join(f"s{n * 7 % 6000:04},{n % 13}\n" for n in range(12000)),
    ),
    "ranking": Case(
        "Rank the plots by mean yield, best first",
        spec("The plots by descending mean yield_kg.", "plot", "yield_kg", plots=RANKING),
        (
            "return {'plots': df.groupby('plot')['yield_kg'].mean().sort_values(ascending=False).index.tolist()}",
            "means = {p: g['yield_kg'].mean() for p, g in df.groupby('plot')}\nreturn {'plots': sorted(means, key=means.get, reverse=True)}",
        ),
        {
            "reversed ranking": "return {'plots': df.groupby('plot')['yield_kg'].mean().sort_values().index.tolist()}"
        },
        {"plots": ["south", "north", "ridge"]},
    ),
    "ranked table": Case(
        "List the 3 tallest trees with their heights",
        spec(
            "The n rows of greatest height, tallest first.",
            "tree_id",
            "height",
            given={"n": 3},
            trees=table("tree_id", ordered=True, tree_id="integer", height="number"),
        ),
        (
            "return {'trees': df.nlargest(n, 'height')[['tree_id', 'height']].to_dict('records')}",
            "top = df.sort_values('height', ascending=False, kind='stable').head(n)\n"
            "return {'trees': [{'tree_id': i, 'height': h} for i, h in zip(top['tree_id'], top['height'])]}",
        ),
        {
            "reversed ranking": "return {'trees': df.sort_values('height').tail(n)[['tree_id', 'height']].to_dict('records')}",
            "head only": "return {'trees': df.head(n).sort_values('height', ascending=False)[['tree_id', 'height']].to_dict('records')}",
        },
        {
            "trees": [
                {"tree_id": 49, "height": 8.99},
                {"tree_id": 108, "height": 8.86},
                {"tree_id": 22, "height": 8.85},
            ]
        },
    ),
    "best group": Case(
        "Welche Parzelle hat den höchsten mittleren Ertrag?",
        spec("The plot with the highest mean yield_kg.", "plot", "yield_kg", plot="text"),
        (
            "return {'plot': df.groupby('plot')['yield_kg'].mean().idxmax()}",
            "means = df.pivot_table(index='plot', values='yield_kg')\nreturn {'plot': means.sort_values('yield_kg').index[-1]}",
        ),
        {"lowest": "return {'plot': df.groupby('plot')['yield_kg'].mean().idxmin()}"},
        {"plot": "south"},
    ),
    "entities": Case(
        "How many customers have revenue over 4000?",
        spec(
            "Sum revenue for each customer, and count the totals above the limit.",
            "customer",
            "revenue",
            given={"limit": 4000},
            customers="integer",
        ),
        (
            "return {'customers': int((df.groupby('customer')['revenue'].sum() > limit).sum())}",
            "totals = Counter()\nfor name, amount in zip(df['customer'], df['revenue'].fillna(0)):\n    totals[name] += amount\n"
            "return {'customers': sum(total > limit for total in totals.values())}",
        ),
        {
            "a row for a customer": "return {'customers': int((df['revenue'] > limit).sum())}",
            "customers with such a row": "return {'customers': df.loc[df['revenue'] > limit, 'customer'].nunique()}",
        },
        {"customers": 4},
        ORDERS,
    ),
    "column named but not needed": Case(
        "What are the strength and direction of the correlation between wind speed and pressure?",
        spec(
            "Pearson's r of wind speed and pressure, and whether it is positive or negative.",
            "wind speed",
            "pressure",
            r="number",
            direction="text",
        ),
        (
            "r = df['wind speed'].corr(df['pressure'])\nreturn {'r': r, 'direction': 'positive' if r > 0 else 'negative'}",
            "pairs = df[['wind speed', 'pressure']].dropna().to_numpy()\nr = np.corrcoef(pairs.T)[0, 1]\nreturn {'r': r, 'direction': 'negative' if r < 0 else 'positive'}",
        ),
        {
            "the other direction": "return {'r': df['wind speed'].corr(df['pressure']), 'direction': df['wind direction'].mode()[0]}"
        },
        {
            "r": statistics.correlation(
                [12.5, 3.1, 8.4, 15.2, 5.5, 9.9, 1.2], [1002, 1021, 1011, 998, 1016, 1012, 1025]
            ),
            "direction": "negative",
        },
        WIND,
    ),
    "column listed but not needed": Case(
        "How many trees in the orchard's plots have been pruned?",
        spec("Count the rows where pruned is yes.", "tree_id", "plot", "pruned", trees="integer"),
        (
            "return {'trees': int((df['pruned'] == 'yes').sum())}",
            "return {'trees': df['pruned'].value_counts().get('yes', 0)}",
        ),
        {"any text is true": "return {'trees': int(df['pruned'].astype(bool).sum())}"},
        lambda t: {"trees": list(t.pruned).count("yes")},
    ),
    "a range that describes the answer": Case(
        "Give the correlation of height and girth as a number between -1 and 1",
        spec("Pearson's r of height and girth.", "height", "girth", r="number"),
        (
            "return {'r': df['height'].corr(df['girth'])}",
            "d = df[['height', 'girth']].dropna()\nz = (d - d.mean()) / d.std(ddof=0)\nreturn {'r': (z['height'] * z['girth']).mean()}",
        ),
        {
            "own example data": "df = pd.DataFrame({'height': [1, 2, 4], 'girth': [2, 5, 7]})\nreturn {'r': df['height'].corr(df['girth'])}",
            "with itself": "return {'r': df['height'].corr(df['height'])}",
        },
        lambda t: {"r": statistics.correlation(t.height, t.girth)},
    ),
    "a range that filters": Case(
        "On how many days was the change between -1 and 1?",
        spec(
            "Count the rows with low <= change <= high.",
            "change",
            given={"low": -1, "high": 1},
            days="integer",
        ),
        (
            "return {'days': int(df['change'].between(low, high).sum())}",
            "return {'days': len(df.query('@low <= change <= @high'))}",
        ),
        {"one bound ignored": "return {'days': int((df['change'] <= high).sum())}"},
        {"days": 6},
        CHANGES,
    ),
    "what comes next": Case(
        "Which venue comes after Riga?",
        spec(
            "The venue in the row after that of the given venue.",
            "venue",
            given={"venue": "Riga"},
            in_order=True,
            next="text",
        ),
        (
            "at = df.index[df['venue'] == venue][0]\nreturn {'next': df.loc[at + 1, 'venue']}",
            "return {'next': df['venue'].shift(-1)[df['venue'] == venue].iloc[0]}",
        ),
        {"the one before": "return {'next': df['venue'].shift(1)[df['venue'] == venue].iloc[0]}"},
        {"next": "Cork"},
        WINNERS,
    ),
    "order that the spec does not mention": Case(
        "What is the height of the tree in the last row?",
        spec("The height in the last row.", "height", height="number"),
        (
            "return {'height': df['height'].iloc[-1]}",
            "return {'height': df['height'].tolist().pop()}",
        ),
        {"the first": "return {'height': df['height'].iloc[0]}"},
        lambda t: {"height": t.height[119]},
    ),
    "yes": Case(
        "Is any tree taller than 3?",
        spec("Whether any height exceeds the limit.", "height", given={"limit": 3}, any="boolean"),
        (
            "return {'any': bool((df['height'] > limit).any())}",
            "return {'any': df['height'].max() > limit}",
        ),
        {"all for any": "return {'any': bool((df['height'] > limit).all())}"},
        {"any": True},
    ),
    "no": Case(
        "Does any ridge tree have a girth above 500?",
        spec(
            "Whether a row of the plot has a girth above the limit.",
            "plot",
            "girth",
            given={"plot": "ridge", "limit": 500},
            any="boolean",
        ),
        (
            "return {'any': bool(((df['plot'] == plot) & (df['girth'] > limit)).any())}",
            "if df.query('plot == @plot and girth > @limit').empty:\n    return {'any': False}\nreturn {'any': True}",
        ),
        {
            "or for and": "return {'any': bool(((df['plot'] == plot) | (df['girth'] > limit)).any())}"
        },
        {"any": False},
    ),
    "yes without parameters": Case(
        "Are all tree ids unique?",
        spec("Whether no tree_id occurs twice.", "tree_id", unique="boolean"),
        (
            "return {'unique': df['tree_id'].is_unique}",
            "return {'unique': not df.duplicated('tree_id').any()}",
        ),
        {"negated": "return {'unique': bool(df['tree_id'].duplicated().any())}"},
        {"unique": True},
    ),
    "rounded to a whole": Case(
        "What is the mean number of branches, to the nearest whole number?",
        spec("The mean of branches, rounded to an integer.", "branches", branches="integer"),
        (
            "return {'branches': round(df['branches'].mean())}",
            "return {'branches': int(np.rint(df['branches'].sum() / df['branches'].count()))}",
        ),
        {"truncated": "return {'branches': int(df['branches'].mean())}"},
        {"branches": 3},
    ),
    "rounded to decimals": Case(
        "What is the standard deviation of height, to 1 decimal?",
        spec(
            "The sample standard deviation of height, rounded.",
            "height",
            given={"decimals": 1},
            sd="number",
        ),
        (
            "return {'sd': round(df['height'].std(), decimals)}",
            "return {'sd': round(math.sqrt(df['height'].var()), decimals)}",
        ),
        {"variance": "return {'sd': round(df['height'].var(), decimals)}"},
        {"sd": 2.1},
    ),
    "count of zero": Case(
        "How many north trees are taller than 50?",
        spec(
            "Count the plot's rows with a height above the limit.",
            "plot",
            "height",
            given={"plot": "north", "limit": 50},
            trees="integer",
        ),
        (
            "return {'trees': int(((df['plot'] == plot) & (df['height'] > limit)).sum())}",
            "return {'trees': sum(h > limit for h in df.loc[df['plot'] == plot, 'height'])}",
        ),
        {
            "another column": "return {'trees': int(((df['plot'] == plot) & (df['girth'] > limit)).sum())}"
        },
        {"trees": 0},
    ),
    "none missing": Case(
        "How many heights are missing?",
        spec("Count the missing heights.", "height", missing="integer"),
        (
            "return {'missing': df['height'].isna().sum()}",
            "return {'missing': len(df) - df['height'].count()}",
        ),
        {"length of the mask": "return {'missing': len(df['height'].isna())}"},
        {"missing": 0},
    ),
    "empty list": Case(
        "Which trees have more than 20 branches?",
        spec(
            "The tree_id of each row with more branches than the limit.",
            "tree_id",
            "branches",
            given={"limit": 20},
            trees="list",
        ),
        (
            "return {'trees': df.loc[df['branches'] > limit, 'tree_id'].tolist()}",
            "return {'trees': [i for i, n in zip(df['tree_id'], df['branches']) if n > limit]}",
        ),
        {"fewer for more": "return {'trees': df.loc[df['branches'] < limit, 'tree_id'].tolist()}"},
        {"trees": []},
    ),
    "all that tie": Case(
        "Which teams scored the most goals?",
        spec("Every team whose goals equal the maximum.", "team", "goals", teams="list"),
        (
            "return {'teams': df.loc[df['goals'] == df['goals'].max(), 'team'].tolist()}",
            "first = df['goals'].rank(method='min', ascending=False) == 1\nreturn {'teams': sorted(df['team'][first], reverse=True)}",
        ),
        {"one of the tie": "return {'teams': [df.loc[df['goals'].idxmax(), 'team']]}"},
        {"teams": ["Bees", "Foxes"]},
        GOALS,
    ),
    "first of a tie": Case(
        "Which are the top 3 teams by goals?",
        spec(
            "The n teams with most goals, in descending order. Ties keep the file's order.",
            "team",
            "goals",
            given={"n": 3},
            teams=RANKING,
        ),
        (
            "return {'teams': df.nlargest(n, 'goals')['team'].tolist()}",
            "rows = sorted(zip(df['team'], df['goals']), key=lambda row: -row[1])\nreturn {'teams': [team for team, _ in rows[:n]]}",
        ),
        {"bottom for top": "return {'teams': df.sort_values('goals')['team'].head(n).tolist()}"},
        {"teams": ["Bees", "Foxes", "Owls"]},
        GOALS,
    ),
    "top-level constant": Case(
        "What is the harvest worth in thousands, at 5000 a kg?",
        spec(
            "The total yield_kg times 5000, divided by 1000.",
            "yield_kg",
            worth={"type": "number", "unit": "thousands"},
        ),
        (
            "SCALE = 5000\nSCALE /= 1000\n---\nreturn {'worth': df['yield_kg'].sum() * SCALE}",
            "return {'worth': (df['yield_kg'].dropna() * 5000).sum() / 1000}",
        ),
        {"not in thousands": "SCALE = 5000\n---\nreturn {'worth': df['yield_kg'].sum() * SCALE}"},
        lambda t: {"worth": 5 * sum(t.yield_kg.dropna())},
    ),
    "seeded sample": Case(
        "What is the mean height of a random sample of 30 trees, with seed 42?",
        spec(
            "The mean height of pandas' sample(n, random_state=seed).",
            "height",
            given={"n": 30, "seed": 42},
            mean="number",
        ),
        (
            "return {'mean': df.sample(n=n, random_state=seed)['height'].mean()}",
            "drawn = df['height'].sample(n, random_state=np.random.RandomState(seed))\nreturn {'mean': drawn.sum() / drawn.count()}",
        ),
        {"unseeded sample": "return {'mean': df.sample(n=n)['height'].mean()}"},
        lambda t: {"mean": mean(t.height.sample(30, random_state=42))},
    ),
    "seeded split": Case(
        "Fit girth on height with a random 80% of the trees, and give the RMSE on the rest",
        spec(
            "Train on sample(frac=share, random_state=0), by least squares. The RMSE on the other rows.",
            "height",
            "girth",
            given={"share": 0.8},
            rmse="number",
        ),
        (
            "train = df.sample(frac=share, random_state=0)\ntest = df.drop(train.index)\nfit = np.polyfit(train['height'], train['girth'], 1)\n"
            "return {'rmse': np.sqrt(((np.polyval(fit, test['height']) - test['girth']) ** 2).mean())}",
            "chosen = df.index.isin(df.sample(frac=share, random_state=0).index)\nx, y = df['height'], df['girth']\n"
            "slope = x[chosen].cov(y[chosen]) / x[chosen].var()\nerrors = (y - y[chosen].mean() - slope * (x - x[chosen].mean()))[~chosen]\n"
            "return {'rmse': errors.pow(2).mean() ** 0.5}",
        ),
        {
            "unseeded split": "train = df.iloc[np.random.default_rng().permutation(len(df))[: int(share * len(df))]]\ntest = df.drop(train.index)\n"
            "fit = np.polyfit(train['height'], train['girth'], 1)\nreturn {'rmse': np.sqrt(((np.polyval(fit, test['height']) - test['girth']) ** 2).mean())}"
        },
    ),
    "bins": Case(
        "Are most trees short (under 3), medium (3 to under 8) or tall?",
        spec(
            "Bin height at low and high, closed on the left, and name the fullest bin.",
            "height",
            given={"low": 3, "high": 8},
            size="text",
        ),
        (
            "sizes = pd.cut(df['height'], [-np.inf, low, high, np.inf], right=False, labels=['short', 'medium', 'tall'])\nreturn {'size': sizes.value_counts().idxmax()}",
            "h = df['height']\ncounts = {'short': (h < low).sum(), 'medium': ((h >= low) & (h < high)).sum(), 'tall': (h >= high).sum()}\nreturn {'size': max(counts, key=counts.get)}",
        ),
        {
            "greatest name": "h = df['height']\ncounts = {'short': (h < low).sum(), 'medium': ((h >= low) & (h < high)).sum(), 'tall': (h >= high).sum()}\nreturn {'size': max(counts)}"
        },
        {"size": "medium"},
    ),
    "narrow except": Case(
        "What is the total weight?",
        spec("Sum the weights that are numbers, and warn of the others.", "weight", total="number"),
        (
            "total, left = 0.0, 0\nfor cell in df['weight'].dropna():\n    try:\n        total += float(cell)\n    except ValueError:\n        left += 1\n"
            "if left:\n    warnings.warn(f'{left} weights are not numbers, and were left out.')\nreturn {'total': total}",
            "numbers = pd.to_numeric(df['weight'], errors='coerce')\nif numbers.isna().any():\n    warnings.warn('Weights that are not numbers were left out.')\nreturn {'total': numbers.sum()}",
        ),
        {
            "swallowed error": "try:\n    total = df['weight'].astype(float).sum()\nexcept Exception:\n    total = 0.0\nreturn {'total': total}"
        },
        {"total": 40.0},
        WEIGHTS,
    ),
    "percentage": Case(
        "What percentage of north trees are pruned?",
        spec(
            "Of the plot's rows, the percentage with pruned = yes.",
            "plot",
            "pruned",
            given={"plot": "north"},
            pruned=PERCENT,
        ),
        (
            "return {'pruned': 100 * df.loc[df['plot'] == plot, 'pruned'].eq('yes').mean()}",
            "return {'pruned': pd.crosstab(df['plot'], df['pruned'], normalize='index').loc[plot, 'yes'] * 100}",
        ),
        {
            "fraction for percent": "return {'pruned': df.loc[df['plot'] == plot, 'pruned'].eq('yes').mean()}",
            "of all trees": "return {'pruned': 100 * ((df['plot'] == plot) & (df['pruned'] == 'yes')).mean()}",
        },
        lambda t: {"pruned": 100 * mean(t.pruned[t["plot"] == "north"] == "yes")},
    ),
    "ratio": Case(
        "How many Cox and Bramley trees are there, and what is their ratio?",
        spec(
            "Count both varieties, and divide Cox by Bramley.",
            "variety",
            cox="integer",
            bramley="integer",
            ratio="number",
        ),
        (
            "n = df['variety'].value_counts()\nreturn {'cox': n['Cox'], 'bramley': n['Bramley'], 'ratio': n['Cox'] / n['Bramley']}",
            "cox, bramley = (int(df['variety'].eq(v).sum()) for v in ('Cox', 'Bramley'))\nreturn {'cox': cox, 'bramley': bramley, 'ratio': cox / bramley if bramley else None}",
        ),
        {
            "field missing": "n = df['variety'].value_counts()\nreturn {'cox': n['Cox'], 'bramley': n['Bramley']}",
            "field never computed": "n = df['variety'].value_counts()\nratio = None\nreturn {'cox': n['Cox'], 'bramley': n['Bramley'], 'ratio': ratio}",
        },
        {"cox": 58, "bramley": 59, "ratio": 58 / 59},
    ),
    "two figures": Case(
        "What are the standard deviation and the coefficient of variation of girth?",
        spec(
            "The sample standard deviation of girth, and that over the mean.",
            "girth",
            sd="number",
            cv="number",
        ),
        (
            "sd = df['girth'].std()\nreturn {'sd': sd, 'cv': sd / df['girth'].mean()}",
            "g = df['girth'].dropna().tolist()\nreturn {'sd': statistics.stdev(g), 'cv': statistics.stdev(g) / statistics.fmean(g)}",
        ),
        {"invented figure": "return {'sd': df['girth'].std(), 'cv': 0.3712}"},
        lambda t: {"sd": np.std(t.girth, ddof=1), "cv": np.std(t.girth, ddof=1) / mean(t.girth)},
    ),
    "test with a level": Case(
        "Do north and south differ in height, by a t-test at the 5% level?",
        spec(
            "Student's two-sided t-test of height in two plots. Significant if p < alpha.",
            "plot",
            "height",
            given={"first": "north", "second": "south", "alpha": 0.05},
            p="number",
            significant="boolean",
        ),
        (
            "a, b = (df.loc[df['plot'] == name, 'height'].dropna() for name in (first, second))\np = stats.ttest_ind(a, b).pvalue\nreturn {'p': p, 'significant': p < alpha}",
            "g = df.groupby('plot')['height'].agg(['mean', 'std', 'count'])\n_, p = stats.ttest_ind_from_stats(*g.loc[first], *g.loc[second])\nreturn {'p': p, 'significant': bool(p < alpha)}",
        ),
        {
            "swallowed error": "try:\n    p = stats.ttest_ind(df[first], df[second]).pvalue\nexcept Exception:\n    p = 1.0\nreturn {'p': p, 'significant': p < alpha}"
        },
    ),
    "year": Case(
        "How many trees were planted in 2020?",
        spec(
            "Count the rows planted in the year.", "planted", given={"year": 2020}, trees="integer"
        ),
        (
            "return {'trees': int(df['planted'].dt.year.eq(year).sum())}",
            "start, end = pd.Timestamp(year, 1, 1), pd.Timestamp(year + 1, 1, 1)\nreturn {'trees': len(df[(df['planted'] >= start) & (df['planted'] < end)])}",
        ),
        {"since for in": "return {'trees': int((df['planted'] >= str(year)).sum())}"},
        lambda t: {"trees": sum(day.year == 2020 for day in t.planted)},
    ),
    "percentile": Case(
        "What is the 90th percentile of height?",
        spec(
            "The percentile of height, interpolated linearly.",
            "height",
            given={"percent": 90},
            height="number",
        ),
        (
            "return {'height': df['height'].quantile(percent / 100)}",
            "return {'height': np.percentile(df['height'].dropna(), percent)}",
        ),
        {"fraction for percent": "return {'height': np.percentile(df['height'], percent / 100)}"},
        lambda t: {"height": statistics.quantiles(t.height, n=10, method="inclusive")[-1]},
    ),
    "distinct values": Case(
        "How many different varieties are there?",
        spec(
            "Count the distinct varieties, without missing values.", "variety", varieties="integer"
        ),
        (
            "return {'varieties': df['variety'].nunique()}",
            "return {'varieties': len(set(df['variety'].dropna()))}",
        ),
        {"a gap for a variety": "return {'varieties': len(df['variety'].unique())}"},
        {"varieties": 2},
    ),
    "cells that hold lists": Case(
        "How many titles are tagged art?",
        spec(
            "Split tags at semicolons, and count the rows that hold the tag.",
            "tags",
            given={"tag": "art"},
            titles="integer",
        ),
        (
            "return {'titles': sum(tag in cell.split(';') for cell in df['tags'].dropna())}",
            "tags = df['tags'].str.split(';').explode()\nreturn {'titles': tags[tags == tag].index.nunique()}",
        ),
        {"part of a word": "return {'titles': int(df['tags'].str.contains(tag).sum())}"},
        {"titles": 3},
        TAGS,
    ),
    "rare value in a long file": Case(
        "What is the mean cost of the recalls?",
        spec(
            "The mean cost of the rows of that kind.",
            "kind",
            "cost",
            given={"kind": "recall"},
            cost="number",
        ),
        (
            "return {'cost': df.loc[df['kind'] == kind, 'cost'].mean()}",
            "costs = df['cost'].where(df['kind'].eq(kind))\nreturn {'cost': costs.sum() / costs.count()}",
        ),
        {
            "right on a sample only": "rows = df.head(20000)\nreturn {'cost': rows.loc[rows['kind'] == kind, 'cost'].mean()}"
        },
        {"cost": mean(n % 97 for n in (7001, 17001, 27001))},
        "kind,cost\n"
        + "".join(
            f"{'recall' if n % 10000 == 7001 else ('sale', 'repair')[n % 2]},{n % 97}\n"
            for n in range(30000)
        ),
    ),
}

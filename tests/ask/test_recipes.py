"""Each recipe, from question to result in a sandbox, against a reference that shares no code."""

import calendar
import csv
import math
import statistics as st
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import statsmodels.formula.api as smf
from scipy import stats
from statsmodels.stats.anova import anova_lm
from statsmodels.stats.multicomp import pairwise_tukeyhsd
from statsmodels.stats.weightstats import DescrStatsW, ttest_ind

approx = pytest.approx


@pytest.fixture
def rows(trees):
    """The file as the standard library reads it."""

    def typed(text):
        try:
            return float(text)
        except ValueError:
            return text or None

    with open("orchard.csv", newline="") as file:
        return [{key: typed(text) for key, text in row.items()} for row in csv.DictReader(file)]


@pytest.fixture
def result(desk):
    def result(question):
        answer = desk.ask(question)
        assert (answer.status, answer.trust) == ("answered", "recipe"), answer.errors
        return answer.result

    return result


def column(rows, name, **equal):
    picked = (row for row in rows if all(row[key] == value for key, value in equal.items()))
    return [row[name] for row in picked if row[name] is not None]


def ranks(values):
    ordered = sorted(values)
    return [ordered.index(value) + (ordered.count(value) + 1) / 2 for value in values]


def test_statistics(result, rows):
    values = column(rows, "yield_kg")
    low, _, high = st.quantiles(values, method="inclusive")
    found = result(
        "mean, median, sum, min, max, std, variance, range, IQR, standard error and "
        "90th percentile of yield"
    )
    assert list(found.values()) == approx(
        [
            *(st.fmean(values), st.median(values), sum(values), min(values), max(values)),
            *(st.stdev(values), st.variance(values), max(values) - min(values), high - low),
            st.stdev(values) / math.sqrt(len(values)),
            st.quantiles(values, n=10, method="inclusive")[8],
        ],
        rel=1e-12,
    )
    assert list(result("skewness and kurtosis of yield").values()) == approx(
        [stats.skew(values, bias=False), stats.kurtosis(values, bias=False)]
    )


@pytest.mark.parametrize(
    ("words", "test"),
    [
        ("are taller than 5", lambda r: r["height"] > 5),
        ("have at most 3 branches", lambda r: r["branches"] <= 3),
        ("have a girth between 40 and 60", lambda r: 40 <= r["girth"] <= 60),
        ("are not Cox", lambda r: r["variety"] == "Bramley"),
        ("are in the north or the ridge plot", lambda r: r["plot"] != "south"),
        ("have no yield recorded", lambda r: r["yield_kg"] is None),
        ("were planted in March 2020", lambda r: r["planted"].startswith("2020-03")),
        ("were planted after 2020", lambda r: r["planted"] >= "2021"),
        ("are pruned and have no branches", lambda r: r["pruned"] == "yes" and not r["branches"]),
        ("have height under 3 or girth over 70", lambda r: r["height"] < 3 or r["girth"] > 70),
        ("have girth / height above 10", lambda r: r["girth"] / r["height"] > 10),
        ("have a plot that starts with 'no'", lambda r: r["plot"] == "north"),
    ],
)
def test_filters(result, rows, words, test):
    expected = sum(map(test, rows))
    assert 0 < expected < len(rows)
    assert result(f"How many trees {words}?") == {"count": expected}


def test_groups_periods_and_rankings(result, rows):
    pairs = Counter((r["plot"], r["variety"]) for r in rows if r["variety"])
    found = result("How many trees by plot and variety?")["groups"]
    assert {(g["plot"], g["variety"]): g["count"] for g in found} == pairs

    found = result("Number of trees per month")["groups"]
    assert dict(tuple(g.values()) for g in found) == Counter(r["planted"][:7] for r in rows)

    days = [group["weekday(planted)"] for group in result("Trees by weekday")["groups"]]
    assert days == list(calendar.day_name)

    means = {p: st.fmean(column(rows, "girth", plot=p)) for p in ("north", "south", "ridge")}
    best = max(means, key=means.get)
    assert result("Which plot has the highest mean girth?")["groups"] == [
        {"plot": best, "mean_girth": approx(means[best])}
    ]
    found = result("Show the 4 trees with the lowest girth")["rows"]
    assert [row["girth"] for row in found] == sorted(column(rows, "girth"))[:4]


def test_ties_are_kept_and_told(desk, rows):
    answer = desk.ask("Which tree has the most branches?")
    assert len(answer.result["rows"]) == column(rows, "branches").count(6) > 1
    assert any("tie" in warning for warning in answer.warnings)


def test_shares(result, rows):
    north = column(rows, "pruned", plot="north")
    found = result("What percentage of north trees are pruned?")
    assert found["percent"] == approx(100 * north.count("yes") / len(north))
    found = result("What share of the total yield is from the ridge?")
    part = sum(column(rows, "yield_kg", plot="ridge")) / sum(column(rows, "yield_kg"))
    assert found["fraction"] == approx(part)


def test_overviews(result, rows):
    assert result("How many rows and columns are there?")["columns"] == len(rows[0])
    assert result("How many different plots are there?") == {"distinct_plot": 3}
    gaps = {c["column"]: c["missing"] for c in result("Missing values in each column")["columns"]}
    assert gaps == {name: len(rows) - len(column(rows, name)) for name in rows[0]}
    assert result("How many duplicate girths?")["distinct"] == len(set(column(rows, "girth")))
    found, values = result("Summarize yield"), column(rows, "yield_kg")
    assert [found[key] for key in ("count", "mean", "p25", "median", "p75")] == approx(
        [len(values), st.fmean(values), *st.quantiles(values, method="inclusive")]
    )


def test_outliers(result, rows):
    values = column(rows, "yield_kg")
    low, _, high = st.quantiles(values, method="inclusive")
    far = [v for v in values if not low - 0.5 * (high - low) <= v <= high + 0.5 * (high - low)]
    assert result("Outliers in yield using 0.5 times the IQR")["values"] == sorted(far)
    far = [v for v in values if abs(v - st.fmean(values)) > 3 * st.pstdev(values)]
    assert result("Outliers in yield using the z-score")["values"] == far == [400]


def test_correlations(result, rows):
    x, y = column(rows, "height"), column(rows, "girth")
    r = st.correlation(x, y)
    found = result("Correlation between height and girth")
    p = 2 * stats.t.sf(r * math.sqrt((len(x) - 2) / (1 - r * r)), len(x) - 2)
    assert (found["correlation"], found["p_value"]) == approx((r, p), rel=1e-9, abs=0)
    found = result("Spearman correlation of height and girth")
    assert found["correlation"] == approx(st.correlation(ranks(x), ranks(y)))
    assert result("Covariance of height and girth") == {"covariance": approx(st.covariance(x, y))}
    strongest = result("Which column is most correlated with girth?")["pairs"][0]
    assert (strongest["second"], strongest["correlation"]) == ("height", approx(r))
    ridge = st.correlation(*(column(rows, name, plot="ridge") for name in ("height", "girth")))
    groups = result("Correlation of height and girth by plot")["groups"]
    assert (groups[1]["plot"], groups[1]["correlation"]) == ("ridge", approx(ridge))


def test_t_tests(result, rows):
    south, north = (column(rows, "yield_kg", plot=plot) for plot in ("south", "north"))
    found = result("t-test of yield between south and north")
    assert (found["t_statistic"], found["p_value"], found["df"]) == approx(
        ttest_ind(south, north, usevar="unequal")
    )
    pooled = ttest_ind(south, north)[0]
    assert found["student_t_statistic"] == approx(pooled)
    assert found["cohens_d"] == approx(pooled * math.sqrt(1 / len(south) + 1 / len(north)))

    found = result("One-sample t-test of height against 5")
    expected = DescrStatsW(column(rows, "height")).ttest_mean(5)
    assert (found["t_statistic"], found["p_value"]) == approx(expected[:2])
    gaps = [row["height"] - row["branches"] for row in rows]
    found = result("Paired t-test of height and branches")
    assert found["t_statistic"] == approx(DescrStatsW(gaps).ttest_mean(0)[0])


def test_rank_tests(result, rows):
    first, second = (column(rows, "yield_kg", variety=name) for name in ("Bramley", "Cox"))
    wins = sum((a > b) + (a == b) / 2 for a in first for b in second)
    assert result("Mann-Whitney test of yield by variety")["u_statistic"] == wins

    ranked, plots = ranks(column(rows, "girth")), column(rows, "plot")
    between = sum(
        plots.count(plot)
        * (st.fmean(r for r, p in zip(ranked, plots, strict=True) if p == plot) - st.fmean(ranked))
        ** 2
        for plot in set(plots)
    )
    found = result("Kruskal-Wallis test of girth across plots")
    assert found["h_statistic"] == approx(between / st.variance(ranked))


def test_anova_and_tukey(desk, trees):
    answer = desk.ask("ANOVA of yield by plot with Tukey HSD and effect sizes")
    whole = trees.dropna(subset="yield_kg")
    fit = smf.ols("yield_kg ~ C(plot)", whole).fit()
    table, tukey = anova_lm(fit).iloc[0], pairwise_tukeyhsd(whole["yield_kg"], whole["plot"])
    found = answer.result
    assert (found["f_statistic"], found["p_value"]) == approx((table["F"], table["PR(>F)"]))
    assert found["eta_squared"] == approx(fit.rsquared)
    assert [pair["p_adjusted"] for pair in found["tukey_hsd"]] == approx(tukey.pvalues, abs=1e-4)
    assert [-pair["mean_difference"] for pair in found["tukey_hsd"]] == approx(tukey.meandiffs)
    assert "on 112 of 120 rows (8 dropped for missing values)" in answer.method


def test_chi_square(result, rows):
    seen = Counter((row["plot"], row["pruned"]) for row in rows)
    plots, pruned = Counter(column(rows, "plot")), Counter(column(rows, "pruned"))
    expected = {(a, b): plots[a] * pruned[b] / len(rows) for a in plots for b in pruned}
    statistic = sum((seen[cell] - count) ** 2 / count for cell, count in expected.items())
    found = result("Chi-square test of plot and pruned")
    assert (found["chi_square"], found["p_value"]) == approx((statistic, math.exp(-statistic / 2)))
    assert found["cramers_v"] == approx(math.sqrt(statistic / len(rows)))


def test_normality(result, rows):
    from statsmodels.stats.stattools import jarque_bera

    found = result("Jarque-Bera test of girth")
    assert (found["statistic"], found["p_value"]) == approx(jarque_bera(column(rows, "girth"))[:2])
    assert result("Is yield normally distributed?")["consistent_with_normal"] is False


def test_regression(result, trees):
    fit = smf.ols("yield_kg ~ C(plot) + height", trees).fit()
    found = result("Regress yield on plot and height")
    for key, expected in (
        ("coefficient", fit.params),
        ("standard_error", fit.bse),
        ("p_value", fit.pvalues),
    ):
        assert [term[key] for term in found["coefficients"]] == approx(list(expected))
    assert (found["r_squared"], found["adjusted_r_squared"], found["p_value"]) == approx(
        (fit.rsquared, fit.rsquared_adj, fit.f_pvalue)
    )
    slope = st.linear_regression(trees["height"].tolist(), trees["girth"].tolist()).slope
    assert result("How well does height predict girth?")["slope"] == approx(slope)


@pytest.mark.parametrize(
    ("question", "holds"),
    [
        (
            "Bar chart of the number of trees by plot",
            lambda r: sum(g["count"] for g in r["groups"]),
        ),
        (
            "Line chart of the number of trees by month",
            lambda r: sum(g["count"] for g in r["groups"]),
        ),
        ("Scatter plot of girth against height by plot", lambda r: r["points"]),
        ("Histogram of height with 8 bins", lambda r: sum(b["count"] for b in r["bins"][:8])),
        ("Box plot of height by plot", lambda r: 40 * len(r["boxes"])),
    ],
)
def test_charts_are_saved(desk, question, holds):
    from matplotlib.image import imread

    answer = desk.ask(question)
    assert holds(answer.result) == 120
    (chart,) = answer.artifacts
    pixels = imread(Path(chart))
    assert (np.ptp(pixels[..., :3], axis=2) > 0.1).sum() > 200  # something is drawn in colour


def test_data_that_allow_no_answer_fail_with_the_reason(desk):
    answer = desk.ask("Mean yield of trees taller than 100")
    assert (answer.status, answer.result) == ("failed", None)
    assert "No row has a yield_kg" in answer.errors[0]


def test_large_whole_numbers_do_not_wrap(desk):
    Path("big.csv").write_text("stars\n" + f"{2**62}\n" * 4)
    assert desk.ask("Total stars", data="big.csv").result == {"sum_stars": approx(2.0**64)}


@pytest.mark.parametrize(
    ("fee", "rounded"), [(1.005, 1.01), (-0.125, -0.13), (12345678901234.56,) * 2]
)
def test_a_half_is_rounded_away_from_zero_as_in_a_spreadsheet(desk, fee, rounded):
    Path("fees.csv").write_text(f"fee,hours\n{fee},0.5\n{fee},1.5\n")
    answer = desk.ask("Mean fee, rounded to 2 decimals", data="fees.csv")
    assert (answer.trust, answer.result) == ("recipe", {"mean_fee": rounded})

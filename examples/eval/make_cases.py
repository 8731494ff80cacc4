"""Writes the cases and their made-up tables. Model-written questions; pandas and SciPy answer."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats

HERE = Path(__file__).parent


def make_loans():
    rng, n = np.random.default_rng(5), 400
    income = rng.lognormal(10.8, 0.4, n).round(-2)
    score = rng.integers(520, 830, n)
    loans = pd.DataFrame(
        {
            "loan_id": np.arange(7001, 7001 + n),
            "issue_date": pd.Timestamp("2022-01-01")
            + pd.to_timedelta(rng.integers(0, 730, n), "D"),
            "branch": rng.choice(["Leeds", "York", "Hull", "Bath"], n),
            "purpose": rng.choice(["car", "education", "home improvement", "wedding"], n),
            "loan_amount": (income * rng.uniform(0.1, 0.5, n)).round(-1),
            "interest_rate": (24 - score / 45 + rng.normal(0, 1, n)).round(2),
            "term_months": rng.choice([12, 36, 60], n),
            "annual_income": np.where(rng.random(n) < 0.06, np.nan, income),
            "credit_score": score,
            "defaulted": np.where(rng.random(n) < (850 - score) / 900, "yes", "no"),
        }
    )
    loans.to_csv(HERE / "loans.csv", index=False)
    return loans


def about_loans(t):
    bad, good = t[t.defaulted == "yes"], t[t.defaulted == "no"]
    totals = t.groupby("branch").loan_amount.sum()
    return {
        "How much was lent in total?": [t.loan_amount.sum()],
        "What's the typical (median) credit score of borrowers who defaulted?": [
            bad.credit_score.median()
        ],
        "How many loans have an interest rate of at least 10?": [(t.interest_rate >= 10).sum()],
        "How many loans have an interest rate below 10?": [(t.interest_rate < 10).sum()],
        "Give me the default rate for each branch.": [
            *t.defaulted.eq("yes").groupby(t.branch).mean()
        ],
        "Which branch has the largest total loan amount?": [totals.idxmax()],
        "How many 60-month loans were issued in 2023?": [
            (t.term_months.eq(60) & t.issue_date.dt.year.eq(2023)).sum()
        ],
        "Mean loan amount for wedding loans outside Leeds": [
            t[t.purpose.eq("wedding") & t.branch.ne("Leeds")].loan_amount.mean()
        ],
        "For how many loans is the annual income missing?": [t.annual_income.isna().sum()],
        "Do credit scores differ between those who defaulted and those who didn't? Use a t-test.": [
            stats.ttest_ind(bad.credit_score, good.credit_score, equal_var=False).pvalue
        ],
        "How strong is the link between credit score and interest rate?": [
            t.credit_score.corr(t.interest_rate)
        ],
        "What is the median of loan amount divided by annual income?": [
            (t.loan_amount / t.annual_income).median()
        ],
        "Count the loans issued in each quarter.": [
            *t.groupby(t.issue_date.dt.to_period("Q")).size()
        ],
        "Is purpose associated with defaulting?": [
            stats.chi2_contingency(pd.crosstab(t.purpose, t.defaulted)).pvalue
        ],
        "What is the average age of the borrowers?": None,
        "How many loans came from the Manchester branch?": None,
    }


def about_weather(t):
    year = t.date.dt.year
    return {
        "On how many days did it snow?": [t.weather.eq("snow").sum()],
        "What was the total precipitation in 2014?": [t.precipitation[year == 2014].sum()],
        "What's the mean temp_max on sunny days?": [t.temp_max[t.weather == "sun"].mean()],
        "What's the median temp_max on sunny days?": [t.temp_max[t.weather == "sun"].median()],
        "Show the average wind for every kind of weather.": [*t.groupby("weather").wind.mean()],
        "What is the lowest minimum temperature ever recorded?": [t.temp_min.min()],
        "Which date had the heaviest precipitation?": [
            str(t.date[t.precipitation.idxmax()].date())
        ],
        "What fraction of days had no precipitation?": [t.precipitation.eq(0).mean()],
        "What is the 95th percentile of wind in December?": [
            t.wind[t.date.dt.month == 12].quantile(0.95)
        ],
        "Average gap between temp_max and temp_min per year": [
            *(t.temp_max - t.temp_min).groupby(year).mean()
        ],
        "Kendall's tau of wind and precipitation": [
            stats.kendalltau(t.wind, t.precipitation).statistic
        ],
        "What was the average humidity in 2013?": None,
    }


def about_penguins(t):
    gentoo, sized = t[t.species == "Gentoo"], t.dropna(subset="bill_depth_mm")
    return {
        "How many of the penguins are Chinstraps?": [t.species.eq("Chinstrap").sum()],
        "Heaviest male on Dream island?": [
            t.body_mass_g[t.sex.eq("male") & t.island.eq("Dream")].max()
        ],
        "Standard deviation of bill depth within each species": [
            *t.groupby("species").bill_depth_mm.std()
        ],
        "How many birds have flippers longer than 210 mm?": [(t.flipper_length_mm > 210).sum()],
        "How many birds have flippers shorter than 210 mm?": [(t.flipper_length_mm < 210).sum()],
        "What proportion of Adelie penguins come from Torgersen?": [
            t.island[t.species == "Adelie"].eq("Torgersen").mean()
        ],
        "On which island are bills the longest on average?": [
            t.groupby("island").bill_length_mm.mean().idxmax()
        ],
        "Fit a line predicting body mass from flipper length for Gentoos and report the slope.": [
            np.polyfit(*gentoo[["flipper_length_mm", "body_mass_g"]].dropna().T.to_numpy(), 1)[0]
        ],
        "Use Kruskal-Wallis to see whether bill depth varies by island.": [
            stats.kruskal(*(g for _, g in sized.groupby("island").bill_depth_mm)).statistic
        ],
        "How many different years does the data cover?": [t.year.nunique()],
        "What is the third largest body mass?": [t.body_mass_g.nlargest(3).iloc[-1]],
        "How many chicks did each penguin raise?": None,
    }


def main():
    weather = pd.read_csv(HERE / "../data/seattle-weather.csv", parse_dates=["date"])
    sets = {
        "loans.csv": about_loans(make_loans()),
        "../data/seattle-weather.csv": about_weather(weather),
        "../data/penguins.csv": about_penguins(pd.read_csv(HERE / "../data/penguins.csv")),
    }
    with (HERE / "cases.jsonl").open("w") as file:
        for data, cases in sets.items():
            for n, (question, expect) in enumerate(cases.items(), 1):
                case = {"id": f"{Path(data).stem}-{n}", "data": data, "question": question}
                file.write(json.dumps({**case, "expect": expect}, default=np.generic.item) + "\n")


if __name__ == "__main__":
    main()

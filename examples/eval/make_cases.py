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
    york, hull = t[t.branch == "York"], t[t.branch == "Hull"]
    spring = t.issue_date.between("2022-03-01", "2022-05-31")
    rates = (g for _, g in t.groupby("purpose").interest_rate)
    return {
        "How many borrowers earn over 55,000 a year?": [(t.annual_income > 55000).sum()],
        "How many borrowers earn under 55,000 a year?": [(t.annual_income < 55000).sum()],
        "What's the mean interest rate on education loans?": [
            t.interest_rate[t.purpose == "education"].mean()
        ],
        "What's the median interest rate on education loans?": [
            t.interest_rate[t.purpose == "education"].median()
        ],
        "Number of loans by branch and term": [*t.groupby(["branch", "term_months"]).size()],
        "List the loan IDs of the three biggest loans.": [*t.nlargest(3, "loan_amount").loan_id],
        "How many loans went out from 1 March 2022 through 31 May 2022?": [spring.sum()],
        "As a percentage, how many of the car loans defaulted?": [
            100 * t.defaulted[t.purpose == "car"].eq("yes").mean()
        ],
        "On average, what is the loan amount per month of term?": [
            (t.loan_amount / t.term_months).mean()
        ],
        "What's the p-value of a one-way ANOVA of interest rate by purpose?": [
            stats.f_oneway(*rates).pvalue
        ],
        "Welch's t-test on loan amount, York vs Hull: what's the p-value?": [
            stats.ttest_ind(york.loan_amount, hull.loan_amount, equal_var=False).pvalue
        ],
        "Regress interest rate on credit score and give me the R-squared.": [
            stats.linregress(t.credit_score, t.interest_rate).rvalue ** 2
        ],
        "Lowest credit score among Bath or Hull borrowers who did not default": [
            t.credit_score[t.branch.isin(["Bath", "Hull"]) & t.defaulted.eq("no")].min()
        ],
        "What's the chi-square statistic for branch against term months?": [
            stats.chi2_contingency(pd.crosstab(t.branch, t.term_months)).statistic
        ],
        "Which loan officer approved the most loans?": None,
    }


def about_weather(t):
    year = t.date.dt.year
    low, high = t.wind.quantile([0.25, 0.75])
    fence = 1.5 * (high - low)
    return {
        "How many days in 2015 had a max temp above 25?": [(t.temp_max[year == 2015] > 25).sum()],
        "How many days in 2015 had a max temp below 25?": [(t.temp_max[year == 2015] < 25).sum()],
        "Which year had the most foggy days?": [year[t.weather == "fog"].value_counts().idxmax()],
        "Add up the precipitation for each month of 2012.": [
            *t[year == 2012].groupby(t.date.dt.month).precipitation.sum()
        ],
        "What's the second most common type of weather?": [t.weather.value_counts().index[1]],
        "How many wind readings are outliers under the 1.5 x IQR rule?": [
            (~t.wind.between(low - fence, high + fence)).sum()
        ],
        "Spearman correlation of the daily minimum and maximum temperatures": [
            stats.spearmanr(t.temp_min, t.temp_max).statistic
        ],
        "Average temp_min when the weather is neither rain nor drizzle": [
            t.temp_min[~t.weather.isin(["rain", "drizzle"])].mean()
        ],
        "How many days had wind between 3 and 5, inclusive?": [t.wind.between(3, 5).sum()],
        "Check temp_max for normality with Shapiro-Wilk and report W.": [
            stats.shapiro(t.temp_max).statistic
        ],
        "Give me the 20th percentile of temp_min since the start of 2014.": [
            t.temp_min[year >= 2014].quantile(0.2)
        ],
        "On what date was the air pressure lowest?": None,
    }


def about_penguins(t):
    adelie, chinstrap = t[t.species == "Adelie"], t[t.species == "Chinstrap"]
    weighed = t.dropna(subset="body_mass_g")
    return {
        "Mean body mass of the females on Biscoe": [
            t.body_mass_g[t.sex.eq("female") & t.island.eq("Biscoe")].mean()
        ],
        "Median body mass of the females on Biscoe": [
            t.body_mass_g[t.sex.eq("female") & t.island.eq("Biscoe")].median()
        ],
        "How many penguins have no sex recorded?": [t.sex.isna().sum()],
        "How many distinct species were seen on Dream?": [t.species[t.island == "Dream"].nunique()],
        "Break down average flipper length by species and sex.": [
            *t.groupby(["species", "sex"]).flipper_length_mm.mean()
        ],
        "What's the largest ratio of bill length to bill depth?": [
            (t.bill_length_mm / t.bill_depth_mm).max()
        ],
        "What percent of all the penguins were recorded in 2009?": [100 * t.year.eq(2009).mean()],
        "Mann-Whitney p-value for body mass, Adelie versus Chinstrap": [
            stats.mannwhitneyu(adelie.body_mass_g.dropna(), chinstrap.body_mass_g).pvalue
        ],
        "What's the Kruskal-Wallis H for body mass across years?": [
            stats.kruskal(*(g for _, g in weighed.groupby("year").body_mass_g)).statistic
        ],
        "Among Chinstraps, what's the Pearson correlation of bill length with bill depth?": [
            chinstrap.bill_length_mm.corr(chinstrap.bill_depth_mm)
        ],
        "Which species has the smallest median bill depth?": [
            t.groupby("species").bill_depth_mm.median().idxmin()
        ],
        "How many penguins weigh at least 4500 g and are not Gentoo?": [
            (t.body_mass_g.ge(4500) & t.species.ne("Gentoo")).sum()
        ],
        "How deep do Gentoos dive on average?": None,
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

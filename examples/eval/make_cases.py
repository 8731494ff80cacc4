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
    late = t[t.issue_date.dt.year == 2023]
    amounts = (g for _, g in t.groupby("branch").loan_amount)
    return {
        "Count the Leeds loans with a credit score over 640.": [
            (t.credit_score[t.branch == "Leeds"] > 640).sum()
        ],
        "Count the Leeds loans with a credit score under 640.": [
            (t.credit_score[t.branch == "Leeds"] < 640).sum()
        ],
        "For how many loans is annual income blank?": [t.annual_income.isna().sum()],
        "Total amount lent in each quarter of 2023": [
            *late.groupby(late.issue_date.dt.quarter).loan_amount.sum()
        ],
        "Which purpose has the highest average loan amount?": [
            t.groupby("purpose").loan_amount.mean().idxmax()
        ],
        "What percentage of the 60-month loans are for weddings?": [
            100 * t.purpose[t.term_months == 60].eq("wedding").mean()
        ],
        "What's the 85th percentile of interest rate, leaving out the York branch?": [
            t.interest_rate[t.branch != "York"].quantile(0.85)
        ],
        "How many loans were issued before 15 September 2022?": [
            (t.issue_date < "2022-09-15").sum()
        ],
        "Median of loan amount divided by annual income": [
            (t.loan_amount / t.annual_income).median()
        ],
        "Do defaulters have different interest rates from the rest? Student's t-test p-value.": [
            stats.ttest_ind(bad.interest_rate, good.interest_rate).pvalue
        ],
        "I need the Kruskal-Wallis p-value for loan amount between branches.": [
            stats.kruskal(*amounts).pvalue
        ],
        "Is defaulting independent of purpose? Give the chi-square p-value.": [
            stats.chi2_contingency(pd.crosstab(t.defaulted, t.purpose)).pvalue
        ],
        "Mean credit score for each combination of term and defaulted": [
            *t.groupby(["term_months", "defaulted"]).credit_score.mean()
        ],
        "What's the Shapiro-Wilk statistic for the interest rates?": [
            stats.shapiro(t.interest_rate).statistic
        ],
        "What is the average age of the borrowers in Hull?": None,
    }


def about_weather(t):
    year = t.date.dt.year
    snowy = t[t.weather == "snow"]
    low, high = t.precipitation.quantile([0.25, 0.75])
    fence = 1.5 * (high - low)
    return {
        "How much precipitation fell in total on snow days?": [snowy.precipitation.sum()],
        "What was the median wind on sunny days?": [t.wind[t.weather == "sun"].median()],
        "What was the mean wind on sunny days?": [t.wind[t.weather == "sun"].mean()],
        "Coldest temp_min for each year": [*t.groupby(year).temp_min.min()],
        "What are the four highest precipitation values?": [*t.precipitation.nlargest(4)],
        "How many different kinds of weather were recorded in 2014?": [
            t.weather[year == 2014].nunique()
        ],
        "Average max temp between 10 June 2013 and 20 August 2013, both days included": [
            t.temp_max[t.date.between("2013-06-10", "2013-08-20")].mean()
        ],
        "What's the widest gap between temp_max and temp_min on a single day?": [
            (t.temp_max - t.temp_min).max()
        ],
        "On what percent of days was the minimum temperature below zero?": [
            100 * t.temp_min.lt(0).mean()
        ],
        "Pearson r for wind and precipitation?": [t.wind.corr(t.precipitation)],
        "Using 1.5 times the IQR, count the precipitation outliers.": [
            (~t.precipitation.between(low - fence, high + fence)).sum()
        ],
        "What was the average humidity in July 2014?": None,
    }


def about_penguins(t):
    gentoo = t[t.species == "Gentoo"]
    measured = t.dropna(subset=["flipper_length_mm", "body_mass_g"])
    dream, torgersen = measured[measured.island == "Dream"], t[t.island == "Torgersen"]
    return {
        "How many Adelie penguins have flippers longer than 192 mm?": [
            (t.flipper_length_mm[t.species == "Adelie"] > 192).sum()
        ],
        "How many Adelie penguins have flippers shorter than 192 mm?": [
            (t.flipper_length_mm[t.species == "Adelie"] < 192).sum()
        ],
        "Mean bill length of the 2008 Gentoos": [gentoo.bill_length_mm[gentoo.year == 2008].mean()],
        "Median bill length of the 2008 Gentoos": [
            gentoo.bill_length_mm[gentoo.year == 2008].median()
        ],
        "Penguin counts per island and year": [*t.groupby(["island", "year"]).size()],
        "Which island has the lowest average flipper length?": [
            t.groupby("island").flipper_length_mm.mean().idxmin()
        ],
        "How many penguins from Dream or Torgersen weigh from 3500 to 4000 g inclusive?": [
            (t.island.isin(["Dream", "Torgersen"]) & t.body_mass_g.between(3500, 4000)).sum()
        ],
        "Sample standard deviation of bill depth for the males": [
            t.bill_depth_mm[t.sex == "male"].std()
        ],
        "What slope do you get regressing body mass on flipper length?": [
            stats.linregress(measured.flipper_length_mm, measured.body_mass_g).slope
        ],
        "Run an ANOVA of flipper length by species and tell me F.": [
            stats.f_oneway(*(g for _, g in measured.groupby("species").flipper_length_mm)).statistic
        ],
        "Compare flipper length on Dream and Torgersen with Mann-Whitney. What's p?": [
            stats.mannwhitneyu(dream.flipper_length_mm, torgersen.flipper_length_mm.dropna()).pvalue
        ],
        "What's the Spearman rank correlation between bill depth and body mass?": [
            t.bill_depth_mm.corr(t.body_mass_g, method="spearman")
        ],
        "How many eggs did the Chinstrap females lay in total?": None,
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

"""What questions are taken to mean. The questions and their readings are model-written."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sandsmith.core import Recipe
from sandsmith.plugins.recipes import catalog
from sandsmith.questions.gaps import gaps
from sandsmith.questions.lexicon import LEXICON
from sandsmith.questions.reader import Reader
from sandsmith.tables import Column, Profile
from sandsmith.workflows.ask.composing import compose
from sandsmith.workflows.ask.wording import wanted_keys, wording_of

RECIPES = {name: found for name, found in vars(catalog).items() if isinstance(found, Recipe)}


def column(name, kind, values=(), span=(None, None), distinct=400):
    distinct = len(values) or distinct
    return Column(
        name=name,
        type=kind,
        missing=0,
        distinct=distinct,
        values=values,
        minimum=span[0],
        maximum=span[1],
    )


PROFILE = Profile(
    rows=500,
    columns=[
        column("VisitID", "integer", span=(1, 500), distinct=500),
        column("patient_id", "integer", span=(1, 90), distinct=90),
        column("visit_date", "date"),
        column("Age", "integer", span=(18, 90)),
        column("Gender", "text", ["M", "F"]),
        column("ward", "text", ["East", "West", "Day Unit"]),
        column("insured", "text", ["yes", "no"]),
        column("Admitted", "integer", [0, 1], (0, 1)),
        column("children", "integer", [0, 1, 2, 3], (0, 3)),
        column("floor", "integer", [1, 2, 3], (1, 3)),
        column("weight_kg", "number", span=(40, 140)),
        column("fee", "number", span=(5, 900)),
        column("discount", "number", span=(0, 0.5)),
        column("revenue", "number", span=(1, 900)),
    ],
)
READER = Reader(PROFILE, RECIPES, "clinic")

READINGS = """
How many visits are there? => number of rows
How many patients are in the East ward? => number of distinct values of patient_id; ward is 'East'
How many women are over 60? => number of rows; Gender is 'F' and Age is > 60
How many people are 40 or older? => number of rows; Age is >= 40
How many people are younger than 25 or older than 60? => number of rows; (Age is < 25 or Age is > 60)
How many people are not younger than 40? => number of rows; Age is not < 40
Number of people aged 30-39 => number of rows; Age is between 30 and 39
How many visits cost more than $1.5k? => number of rows; fee is > 1500.0
How many patients paid more than 100? => number of distinct values of patient_id; fee is > 100
How many visits had a discount above 10%? => number of rows; discount is > 0.1
How many people weigh under 60 kg? => number of rows; weight_kg is < 60
How many people have 3+ children? => number of rows; children is >= 3
How many people have no children? => number of rows; children is 0
How many people have no age recorded? => number of rows; Age is missing
How many visits were neither in East nor in West? => number of rows; ward is not in ['East', 'West']
Count rows where insured is no and ward is West => number of rows; insured is 'no' and ward is 'West'
How many visits were there in March 2024? => number of rows; visit_date is '2024-03'
How many people have a fee above the average? => number of rows; fee is > overall_mean(fee)
What is the average number of children? => mean of children
Mean and max fee for the day unit => mean of fee, maximum of fee; ward is 'Day Unit'
Average fee on the second floor => mean of fee; floor is 2
Average fee of people who were not admitted => mean of fee; Admitted is 0
Average fee by sex and insured status => mean of fee; Gender, insured
Median fee for insured vs non-insured => median of fee; insured
Average fee of those who were and were not admitted => mean of fee; Admitted
Revenue per month since 2023 => sum of revenue; visit_date is >= '2023'; month(visit_date)
Total of fee times (1 - discount) => sum of (fee * (1 - discount))
Mean of fee + revenue * 2 => mean of (fee + (revenue * 2))
Average net (revenue - fee) by ward => mean of (revenue - fee); ward
The 25th and 75th percentiles of age => percentile 25 of Age, percentile 75 of Age
Mean fee, rounded to 2 decimals => mean of fee; 2
Which ward has the fewest visits? => number of rows; ward; ascending; 1
Top 3 patients by revenue => sum of revenue; patient_id; descending; 3
Which ward is the oldest on average? => mean of Age; ward; descending; 1
Who is the heaviest woman? => rows; weight_kg; Gender is 'F'; descending; 1
What percentage of women were admitted? => share; Gender is 'F'; Admitted is 1
What percentage of the admitted are women? => share; Admitted is 1; Gender is 'F'
The percentage of women among the insured => share; insured is 'yes'; Gender is 'F'
What is the second highest fee? => rows; fee; descending; 2; True
How many visits were there in the 2010s? => number of rows; visit_date is between '2010' and '2019'
Mean fee when we leave out East => mean of fee; ward is not 'East'
Mean fee for everyone but East => mean of fee; ward is not 'East'
How many people are over the age of 60? => number of rows; Age is > 60
The fee of the highest paying woman => rows; fee; Gender is 'F'; descending; 1
Mean fee of visits with no discount => mean of fee; discount is 0
What percent of West fees are under 20? => share; ward is 'West'; fee is < 20
How many visits lie between weight 50 and 60? => number of rows; weight_kg is between 50 and 60
How many fees are over 2 standard deviations from the mean? => outliers; fee; zscore; 2
How many fees are between 3 and 5, inclusive? => number of rows; fee is between 3 and 5
Mean fee since the start of 2014 => mean of fee; visit_date is >= '2014'
Outliers in fee under the 2 x IQR rule => outliers; fee; iqr; 2
Is fee correlated with age? => correlation; fee, Age
Does the fee differ across wards? => anova; fee, ward
Is there a relationship between ward and gender? => chi_square; ward, Gender
Regress fee on age and insured => regression; fee, Age, insured
What is the effect of age on fee? => regression; fee, Age
Outliers in fee with a z-score above 2.5 => outliers; fee; zscore; 2.5
"""

# Each would be answered wrongly if one of its words were dropped.
NO_RECIPE = """
What is the geometric mean of fee?
Average fee of the 10 oldest people
Average age of men and average fee of women
Average of the maximum fee per ward
Average number of visits per patient
Average monthly revenue
Average fee by age group
Average fee for those with and without children
How many people weigh more than 150 pounds?
Average fee in the top 10%
How many people are women and over 60 or insured?
Average fee excluding women over 60
Wards with an average fee over 100
The ratio of men to women
Weighted average fee
Average revenue per month
Mean of fee and revenue combined
How many fees are under 2 standard deviations from the mean?
Mean fee for each ward but East
Mean fee of those who stayed for more than 2 years
"""

LACKING = """
Average height => height
Average fee by country => country
Total revenue by category for women => category
How many nurses are there? => nurses
How many cities are there? => cities
How many visits were in Cardiology? => Cardiology
Correlation between fee and blood pressure => blood pressure
Average fee by product => product
Correlation between experience and fee => experience
How many visits were in the North ward? => North
Mean of avg_fee => avg_fee
Average birth weight => birth weight
"""


def pairs(text):
    return [line.split(" => ") for line in text.strip().splitlines()]


def read(question):
    return READER.readings(READER.phrases(question))


@pytest.mark.parametrize(("question", "expected"), pairs(READINGS))
def test_readings(question, expected):
    (reading,) = read(question)
    parts = (
        ", ".join(v) if isinstance(v, list) else str(v) for v in reading.intent.outline().values()
    )
    assert "; ".join(parts).removeprefix("aggregate; ") == expected


@pytest.mark.parametrize("question", NO_RECIPE.strip().splitlines())
def test_no_word_is_dropped(question):
    assert read(question) == []


@pytest.mark.parametrize(("question", "lacking"), pairs(LACKING))
def test_what_the_table_lacks_is_found(question, lacking):
    phrases = READER.phrases(question)
    assert READER.readings(phrases) == []
    assert [phrases[place].written for place in gaps(READER, phrases)] == [lacking]


@pytest.mark.parametrize(
    ("question", "keys"),
    [
        ("Give the keys low, high and mid_point.", ["low", "high", "mid_point"]),
        ('Reply as {"mean": x, "n": y}', ["mean", "n"]),
        ("Format: @mean_fee[value]", ["mean_fee"]),
        ("What is the key driver of fee?", []),
    ],
)
def test_wanted_keys(question, keys):
    assert wanted_keys(question) == keys


WORDS = sorted(
    {" ".join(phrase) for phrase in LEXICON}
    | {phrase for recipe in RECIPES.values() for phrase in recipe.phrases}
)
OWN = [c.name for c in PROFILE.columns] + [
    "East",
    "West",
    "women",
    "insured",
    "2",
    "7",
    "55",
    "2024",
    "2024-03",
    "the",
    "of",
    "in",
]
SOUP = st.lists(st.sampled_from(WORDS) | st.sampled_from(OWN), max_size=8).map(" ".join)


@settings(max_examples=400)
@given(SOUP | st.text(max_size=40))
def test_any_text_is_read_or_refused_and_every_reading_compiles(question):
    phrases = READER.phrases(question)
    wording_of(question, phrases)
    assert set(gaps(READER, phrases)) <= set(range(len(phrases)))
    for reading in READER.readings(phrases):
        assert set(reading.intent.column_names()) <= {c.name for c in PROFILE.columns}
        compile(
            compose(reading.intent, RECIPES[reading.intent.operation], lambda _: "any")[1],
            "tool",
            "exec",
        )


@settings(max_examples=200)
@given(
    st.sampled_from(pairs(READINGS)), st.integers(0, 20), st.sampled_from(["zorbly", "737", "not"])
)
def test_an_added_word_number_or_negation_changes_the_reading(case, place, added):
    words = case[0].rstrip("?").split()
    words.insert(place % (len(words) + 1), added)
    assert read(case[0])[0] not in read(" ".join(words)) or (added == "zorbly" and "(" in case[0])

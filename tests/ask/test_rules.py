"""What the rule-based reader proposes, and when it is silent. The questions are model-written."""

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sandsmith.core import Recipe
from sandsmith.core.config.data import DataConfig
from sandsmith.core.profile import ColumnProfile, TableProfile
from sandsmith.plugins.readers.rules.lexicon import LEXICON
from sandsmith.plugins.readers.rules.reader import Rules
from sandsmith.plugins.recipes import catalog
from sandsmith.tables import profile, sniff

RECIPES = {name: found for name, found in vars(catalog).items() if isinstance(found, Recipe)}


def column(name, kind, values=(), span=(None, None), distinct=400):
    distinct = len(values) or distinct
    return ColumnProfile(
        name=name,
        type=kind,
        missing=0,
        distinct=distinct,
        values=values,
        minimum=span[0],
        maximum=span[1],
    )


CLINIC = TableProfile(
    name="clinic",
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

READINGS = """
How many visits are there? => number of rows
How many visits of women have an age over 60? => number of rows; Gender is 'F' and Age is > 60
How many visits are 40 or older? => number of rows; Age is >= 40
Count visits younger than 25 or older than 60 => number of rows; (Age is < 25 or Age is > 60)
How many visits are not younger than 40? => number of rows; Age is not < 40
Number of visits aged 30-39 => number of rows; Age is between 30 and 39
How many visits had a discount above 10%? => number of rows; discount is > 0.1
How many visits weigh under 60 kg? => number of rows; weight_kg is < 60
How many visits have 3+ children? => number of rows; children is >= 3
How many visits have no children? => number of rows; children is 0
How many visits are missing an age? => number of rows; Age is missing
How many visits were neither in East nor in West? => number of rows; ward is not in ['East', 'West']
Count rows where insured = no and ward = West => number of rows; insured is 'no' and ward is 'West'
How many visits were there in March 2024? => number of rows; visit_date is '2024-03'
How many visits have a fee above the average? => number of rows; fee is > overall_mean(fee)
What is the average number of children? => mean of children
Mean and max fee for the day unit => mean of fee, maximum of fee; ward is 'Day Unit'
Average fee on the second floor => mean of fee; floor is 2
Average fee of visits who were not admitted => mean of fee; Admitted is 0
Median fee for insured vs non-insured => median of fee; insured
Average fee of those who were and were not admitted => mean of fee; Admitted
Total of fee times (1 - discount) => sum of (fee * (1 - discount))
Mean of fee + revenue * 2 => mean of (fee + (revenue * 2))
The 25th and 75th percentiles of age => percentile 25 of Age, percentile 75 of Age
Mean fee, rounded to 2 decimals => mean of fee; 2
Which ward has the fewest visits? => number of rows; ward; ascending; 1
Which ward is the oldest on average? => mean of Age; ward; descending; 1
Which visit of a woman is the heaviest? => rows; weight_kg; Gender is 'F'; descending; 1
What percentage of visits of women were admitted? => share; Gender is 'F'; Admitted is 1
What percentage of admitted visits are of women? => share; Admitted is 1; Gender is 'F'
The percentage of women among the insured visits => share; insured is 'yes'; Gender is 'F'
Mean fee when we leave out East => mean of fee; ward is not 'East'
Mean fee for all but East => mean of fee; ward is not 'East'
How many visits are over the age of 60? => number of rows; Age is > 60
Mean fee of visits with no discount => mean of fee; discount is 0
What percent of West visits have a fee under 20? => share; ward is 'West'; fee is < 20
How many fees are over 2 standard deviations from the mean? => outliers; fee; zscore; 2
Count rows with a fee between 3 and 5, inclusive => number of rows; fee is between 3 and 5
Mean fee since the start of 2014 => mean of fee; visit_date is >= '2014'
Outliers in fee under the 2 x IQR rule => outliers; fee; iqr; 2
Is fee correlated with age? => correlation; fee, Age
Does the fee differ across wards? => anova; fee, ward
Is there a relationship between ward and gender? => chi_square; ward, Gender
Regress fee on age and insured => regression; fee, Age, insured
What is the effect of age on fee? => regression; fee, Age
Outliers in fee with a z-score above 2.5 => outliers; fee; zscore; 2.5
How many visits have a fee over $1.5k? => number of rows; fee is > 1500.0
Total revenue per month since 2023 => sum of revenue; visit_date is >= '2023'; month(visit_date)
Average fee by gender and insured => mean of fee; Gender, insured
Median WEIGHT by wards => median of weight_kg; ward
Can you calculate the mean of 'fee'? => mean of fee
Top 3 wards by total revenue => sum of revenue; ward; descending; 3
What is the most common ward? => number of rows; ward; descending; 1
How many wards are there? => number of distinct values of ward
Is ward independent of gender? => chi_square; ward, Gender
"""

# Each would be answered wrongly if one of its words were dropped.
NO_RECIPE = """
What is the geometric mean of fee?
Average fee of the 10 oldest visits
Average age of men and average fee of women
Average of the maximum fee per ward
Average number of visits per patient
Average monthly revenue
Average fee by age group
Average fee for those with and without children
How many visits weigh more than 150 pounds?
Average fee in the top 10%
How many visits are women and over 60 or insured?
Count East visits in 2020 or West
Average fee excluding women over 60
Wards with an average fee over 100
The ratio of men to women
Weighted average fee
Average revenue per month
Mean of fee and revenue combined
How many fees are under 2 standard deviations from the mean?
Mean fee for each ward but East
Mean fee of those who stayed for more than 2 years
Average height
Average fee by country
Total revenue by category for women
How many nurses are there?
How many cities are there?
How many visits were in Cardiology?
Correlation between fee and blood pressure
Average fee by product
Correlation between experience and fee
How many visits were in the North ward?
Mean of avg_fee
Average birth weight
"""


def pairs(text):
    return [line.split(" => ") for line in text.strip().splitlines()]


def read(question, table=CLINIC):
    return Rules().read(question, [table], RECIPES)


def outline(question, table=CLINIC):
    reading = read(question, table)
    assert reading is not None
    parts = (", ".join(v) if isinstance(v, list) else str(v) for v in reading.outline().values())
    return "; ".join(parts).removeprefix("aggregate; ")


@pytest.fixture
def table(tmp_path):
    """Save some columns as a file, and return its profile."""

    def table(title="data", **columns):
        path = tmp_path / f"{title}.csv"
        pd.DataFrame(columns).to_csv(path, index=False)
        return profile(path, sniff(path, DataConfig()))

    return table


@pytest.fixture
def towns(table):
    return table(
        town=["Aston", "Bude", "Crewe", "Deal"],
        county=["Kent", "Kent", "Avon", "Avon"],
        area=[4.5, 9.5, 7.5, 2.5],
        schools=[1, 3, 3, 3],
        rank=[4, 1, 2, 3],
    )


@pytest.mark.parametrize(("question", "expected"), pairs(READINGS))
def test_readings(question, expected):
    assert outline(question) == expected


@pytest.mark.parametrize("question", NO_RECIPE.strip().splitlines())
def test_no_word_is_dropped(question):
    assert read(question) is None


@pytest.mark.parametrize(
    "question",
    [
        "Is the mean fee over 30?",
        "In the East, is the highest fee 900?",
        "Isn't the most common ward East?",
        "Tell me whether the mean fee is over 30",
        "Are there duplicates?",
        "Is the correlation between age and fee above 0.5?",
        "Is age strongly correlated with fee?",
    ],
)
def test_silent_on_yes_or_no(question):
    assert read(question) is None


@pytest.mark.parametrize(
    "question",
    [
        "Mean price",
        "Mean fee by sex",
        "Mean fee by date",
        "Mean fee in the unit",
        "How many visits paid more than 100?",
        "How many visits were cancelled?",
        "Which visit was the cheapest?",
    ],
)
def test_silent_on_loose_matches(question):
    assert read(question) is None


def test_weighing_needs_a_weight_in_the_same_unit(table):
    question = "How many hens weigh over 2 kg?"
    hens = table("hens", body_mass_kg=[1.5, 2.5])
    assert outline(question, hens) == "number of rows; body_mass_kg is > 2"
    assert read(question, table("hens", feed_kg=[1.5, 2.5])) is None
    assert read(question, table("hens", body_mass_g=[1500, 2500])) is None


def test_silent_on_lists_and_unread_cells(table):
    untidy = table(tags=["red; blue", "red", "red; blue"], size=[1.5, 2.5, 4.0])
    assert read("Most common tags", untidy) is None
    assert outline("Mean size", untidy) == "mean of size"
    untidy.column("size").problem = "Its decimal mark is unclear."
    assert read("Mean size", untidy) is None


@pytest.mark.parametrize("other", ["spain", "Spain.", "Spain (north)", "Peru/Spain", "ES"])
def test_silent_on_a_value_with_other_spellings(table, other):
    question = "Total fee for Spain"
    assert read(question, table(land=["Spain", "Peru", "Chad"], fee=[1, 2, 4]))
    assert read(question, table(land=["Spain", "Peru", other], fee=[1, 2, 4])) is None


@pytest.mark.parametrize("other", ["peru", "Peru, Chad"])
def test_silent_on_groups_that_overlap(table, other):
    assert read("Mean fee by land", table(land=["Peru", "Chad", other], fee=[1, 2, 4])) is None


def test_silent_on_a_table_with_a_row_of_totals(table):
    assert read("Highest fee", table(land=["Total", "Peru", "Chad"], fee=[3, 2, 1])) is None


@pytest.mark.parametrize(
    "question",
    [
        "How many patients have a fee over 100?",
        "How many people are insured?",
        "How many women are there?",
        "What percentage of women are insured?",
        "Mean fee per patient",
        "How many wards have revenue over 800?",
        "How many wards have only women?",
        "How many cars have a fee over 100?",
    ],
)
def test_silent_where_a_row_may_not_be_what_is_counted(question):
    assert read(question) is None


def test_rows_with_an_age_and_a_sex_are_people_unless_they_are_counts(table):
    columns = {"age": [30, 70, 65], "sex": ["female", "female", "male"]}
    question = "How many women are over 60?"
    assert outline(question, table(**columns)) == "number of rows; sex is 'female' and age is > 60"
    assert read(question, table(**columns, count=[12, 9, 7])) is None


def test_silent_where_namesakes_would_be_merged(table):
    question, names = "Top 2 guest names by total fee", ["Ann", "Ann", "Bob", "Bob"]
    assert read(question, table(guest_id=[1, 1, 2, 2], guest_name=names, fee=[1, 2, 3, 5]))
    assert not read(question, table(guest_id=[1, 3, 2, 2], guest_name=names, fee=[1, 2, 3, 5]))


def test_a_table_with_a_row_a_year_needs_the_year(table):
    herds = table(farm=["Ash", "Elm"] * 3, year=[2001, 2002, 2003] * 2, stock=[5, 6, 7, 8, 9, 4])
    expected = "rows; farm, stock, stock; year is 2002; descending; 1"
    assert outline("Which farm has the highest stock in 2002?", herds) == expected
    assert read("Which farm has the highest stock?", herds) is None
    assert read("Total stock", herds) is None


@pytest.mark.parametrize(
    "question",
    [
        "Revenue by ward",
        "Revenue in the East",
        "Which ward has the highest revenue?",
        "Top 2 wards by fee",
        "Highest revenue by ward",
        "How many children are there?",
        "Total revenue divided by fee",
        "The sum of revenue and fee",
        "How many visits of women have a fee above the average?",
    ],
)
def test_silent_where_the_statistic_is_a_guess(question):
    assert read(question) is None


def test_silent_on_several_readings_or_tables(table):
    trips = table(origin=["Rome", "Oslo"], target=["Oslo", "Rome"], fee=[1, 2])
    assert read("Mean fee for Rome", trips) is None
    assert outline("Mean fee where origin is Rome", trips) == "mean of fee; origin is 'Rome'"
    assert Rules().read("Mean fee", [trips, trips], RECIPES) is None
    assert Rules().read("Mean fee", [], RECIPES) is None


def test_silent_without_the_recipe():
    assert Rules().read("Mean fee", [CLINIC], {}) is None


@pytest.mark.parametrize(
    "question",
    [
        "Where is the largest area?",
        "What has the largest area?",
        "Show where the largest area is",
        "List the different counties",
        "Count the counties",
        "What are the 2 highest schools values?",
        "Top 2 counties",
        "Which town has the highest rank?",
        "Which rows are outliers in area?",
        "List the duplicate rows",
        "List the rows with missing values",
    ],
)
def test_silent_where_the_result_would_be_beside_the_point(towns, question):
    assert read(question, towns) is None


@pytest.mark.parametrize(
    ("question", "shown"),
    [
        ("Which town has the largest area?", ["town", "area"]),
        ("Which town has the maximum area?", ["town", "area"]),
        ("What are the 2 largest areas?", ["area"]),
        ("What is the county of Bude?", ["county"]),
        ("List the towns in Kent", ["town"]),
        ("Show the rows in Kent", []),
    ],
)
def test_only_the_columns_that_were_asked_for_are_shown(towns, question, shown):
    reading = read(question, towns)
    assert (reading.operation, reading.columns["columns"]) == ("rows", shown)


WORDS = sorted(
    {" ".join(phrase) for phrase in LEXICON}
    | {phrase for recipe in RECIPES.values() for phrase in recipe.phrases}
)
OWN = [c.name for c in CLINIC.columns] + ["East", "women", "visits", "2", "55", "2024", "of", "in"]
SOUP = st.lists(st.sampled_from(WORDS) | st.sampled_from(OWN), max_size=8).map(" ".join)


@pytest.mark.slow
@settings(max_examples=400)
@given(SOUP | st.text(max_size=40))
def test_any_text_is_read_with_real_columns_or_not_at_all(question):
    if reading := read(question):
        assert set(reading.column_names()) <= {c.name for c in CLINIC.columns}


@pytest.mark.slow
@settings(max_examples=200)
@given(
    st.sampled_from(pairs(READINGS)), st.integers(0, 20), st.sampled_from(["zorbly", "737", "not"])
)
def test_an_added_word_number_or_negation_changes_the_reading(case, place, added):
    words = case[0].rstrip("?").split()
    words.insert(place % (len(words) + 1), added)
    assert read(case[0]) != read(" ".join(words))

"""Everyday words for what tables commonly hold."""

from sandsmith.questions.tokens import word_set, words


def _groups(text: str) -> list[list[tuple[str, ...]]]:
    return [[words(phrase) for phrase in line.split("|")] for line in text.strip().splitlines()]


# Each line names one thing. Any phrase on it may stand for a column named by another.
COLUMN_SYNONYMS = _groups(
    """
    sex|gender
    age|aged|old|years old|year old|years of age|year olds
    weight|mass|body mass|wt|weigh|weighs|weighing|weighed|heavy
    height|ht|tall
    price|fare|cost|charges|fee|ticket price|ticket cost|ticket fare
    salary|income|wage|earnings|pay|earn|earns|earning
    revenue|sales|turnover|money
    quantity|qty|units
    population|pop|inhabitants
    temperature|temp
    precipitation|precip|rainfall|rain
    horsepower|hp
    cylinders|cyl
    displacement|disp
    department|dept
    amount|amt
    country|nation
    mpg|fuel economy|fuel efficiency
    class|pclass|ticket class|travel class
    open|opening price|open price
    close|closing price|close price
    high|high price|daily high
    low|low price|daily low
    number|no|num
    maximum|max
    minimum|min
    latitude|lat
    longitude|lon|lng
    """
)

VALUE_SYNONYMS = _groups(
    """
    female|f|woman|women|females|ladies
    male|m|man|men|males
    usa|us|united states|america|american
    uk|united kingdom|britain|british
    france|french
    germany|german
    china|chinese
    spain|spanish
    italy|italian
    canada|canadian
    monday|mon
    tuesday|tue|tues
    wednesday|wed
    thursday|thu|thur|thurs
    friday|fri
    saturday|sat
    sunday|sun
    """
)

# These are a sex only in a table that has no ages.
CHILDREN = {"girl": "female", "boy": "male"}

# Words for the "no" of a yes-or-no column, by the stem of its name.
OPPOSITES = {
    "surviv": ("died", "die", "dead", "perished", "death", "deaths", "mortality"),
    "aliv": ("died", "die", "dead"),
    "pass": ("failed", "fail"),
    "activ": ("inactive",),
    "employ": ("unemployed",),
    "marri": ("unmarried",),
    "paid": ("unpaid",),
}

TRUE_WORDS = ("yes", "y", "true", "t", "1")
FALSE_WORDS = ("no", "n", "false", "f", "0")

_PRICE = "price|fare|cost|charges|fee|bill"
# What is measured, then its words for: more, less, most, least. Names are in order of preference.
SCALES = {
    "age": ("older", "younger", "oldest|eldest", "youngest"),
    "weight|mass|wt|carat": ("heavier", "lighter", "heaviest", "lightest"),
    "height": ("taller", "shorter", "tallest", "shortest"),
    "duration|length|distance|runtime|minutes": ("longer", "shorter", "longest", "shortest"),
    "rating|score": ("", "worse", "", "worst"),
    "quantity|units|qty|sales|revenue": ("", "", "best selling|top selling", "worst selling"),
    "speed": ("faster", "slower", "fastest", "slowest"),
    "temperature|temp": ("hotter|warmer", "colder|cooler", "hottest|warmest", "coldest|coolest"),
    "population|pop": ("more populous", "less populous", "most populous", "least populous"),
    "horsepower|hp|power": ("more powerful", "less powerful", "most powerful", "least powerful"),
    "mpg": ("", "", "most fuel efficient|most efficient", "least fuel efficient|least efficient"),
    "date|year": ("newer", "", "newest|latest|most recent", "earliest"),
    _PRICE: (
        "more expensive|costlier",
        "cheaper|less expensive",
        "most expensive|priciest|costliest",
        "cheapest|least expensive",
    ),
}

# These keep their direction whatever column is named after them.
# "Oldest year" and "fastest time" do not.
DIRECT_SCALES = ("weight", "height", "duration", "temperature", "price")

# Verbs that stand for a column when a question names none, as in "paid more than 100".
VERBS = {
    f"{_PRICE}|amount|salary": "paid|pay|pays|paying|charged|billed",
    "amount|revenue|bill|charges|fare|cost": "spent|spend",
    "salary|income|wage|revenue": "earned|make",
    "quantity|units|qty": "sold",
    "amount": "lent|borrowed",
}

# Columns whose values are summed, not averaged, when groups are ranked by them.
ADDITIVE = word_set(
    """sales revenue profit units quantity qty amount cases deaths goals points votes orders
    visits views clicks downloads passengers volume count number spend turnover
    precipitation rainfall snowfall"""
)

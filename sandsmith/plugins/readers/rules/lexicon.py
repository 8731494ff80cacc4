"""The English that carries the logic of a question. Phrases are separated by bars."""

from typing import Any

from sandsmith.plugins.readers.rules.tokens import MONTHS, WEEKDAYS, word_set, words

_PHRASES: dict[str, dict[Any, str]] = {
    "STAT": {
        "mean": "average|averages|mean|means|avg|arithmetic mean",
        "median": "median|medians",
        "sum": "sum|total|totals|add up|sum up|added up|sum total|grand total|summed",
        "min": "minimum|min",
        "max": "maximum|max",
        "std": "standard deviation|standard deviations|sample standard deviation|std|stdev"
        "|std dev|stddev|sd",
        "var": "variance|sample variance",
        "sem": "standard error|standard error of the mean",
        "range": "range",
        "iqr": "interquartile range|inter quartile range|iqr",
        "skewness": "skewness|skew|how skewed",
        "kurtosis": "kurtosis",
        "mode": "mode",
    },
    "FILLER": {None: "out of|carry out|find out|work out|make up|makes up"},
    "MODIFIER": {
        "mean": "on average",
        "sum": "in total|altogether|combined|together",
    },
    "PERCENTILE": {
        None: "percentile|percentiles|quantile|quantiles",
        "quartile": "quartile|quartiles",
        25: "lower quartile|q1",
        75: "upper quartile|q3",
    },
    "COUNT": {
        None: "how many|number of|numbers of|count|counts|count of|counts of"
        "|frequency|frequencies|value counts|how many times|number of times",
    },
    "TABULATE": {
        None: "breakdown|break down|frequency table|crosstab|cross tab|cross tabulate"
        "|cross tabulation|contingency table",
    },
    "SHARE": {
        None: "percentage|percentages|percent|%|proportion|proportions|share|fraction|rate|rates",
    },
    "DISTINCT": {None: "distinct|unique|different|kinds of|types of"},
    "MISSING": {
        None: "missing|null|nulls|nan|nans|na|blank|blanks|empty|lack|lacks|lacking",
    },
    "PRESENT": {None: "known|recorded"},
    "COMMONEST": {
        "descending": "most common|most frequent|commonest",
        "ascending": "least common|least frequent|rarest",
    },
    "EXTREME": {
        "descending": "highest|largest|biggest|greatest|most|top|widest",
        "ascending": "lowest|smallest|least|fewest|bottom|narrowest",
    },
    "SORT": {
        None: "sort|sorted|sort by|sorted by|order by|ordered by|in order of",
        "descending": "rank|ranked|ranking|descending|descending order|decreasing order"
        "|highest to lowest|largest to smallest|high to low|most to least|highest first"
        "|largest first",
        "ascending": "ascending|ascending order|increasing order|lowest to highest|low to high"
        "|smallest to largest|least to most|lowest first|smallest first",
    },
    "COMPARE": {
        ">": ">|over|above|more than|greater than|higher than|larger than|bigger than|exceeds"
        "|exceed|exceeding|exceeded|in excess of|after|later than|strictly greater than",
        "<": "<|under|below|less than|fewer than|lower than|smaller than|before|earlier than"
        "|prior to|strictly less than",
        ">=": ">=|≥|at least|greater than or equal to|more than or equal to|at or above|since"
        "|on or after|in or after|since the start of|since the beginning of|from the start of"
        "|starting in|starting from|starting on",
        "<=": "<=|≤|at most|less than or equal to|up to|at or below|on or before"
        "|in or before|up to and including|until the end of|by the end of|up to the end of",
        "==": "=|==|equals|equal|equal to|exactly",
        "!=": "!=|<>|≠",
    },
    "ONWARD": {
        ">=": "or more|or above|or over|or higher|or greater|or later|or after|and above"
        "|and over|and up|and later|onward|onwards",
        "<=": "or less|or fewer|or below|or under|or lower|or earlier|or before|and below"
        "|and under|and earlier",
    },
    "SIGN": {">": "positive", "<": "negative"},
    "MATCH": {
        "containing": "contains|contain|containing",
        "starting with": "starts with|start with|starting with|begins with|begin with"
        "|beginning with",
        "ending with": "ends with|end with|ending with|ends in|end in|ending in",
    },
    "NOT": {
        None: "not|n't|no|non|never|without|except|except for|excluding|exclude|other than"
        "|apart from|outside|outside of|neither|ignoring|ignore|leaving out|cannot"
        "|leave out|leaves out|omit|omitting|aside from",
    },
    "AND": {None: "and|,|&|but|as well as|along with"},
    "OR": {None: "or|nor"},
    "VERSUS": {
        None: "versus|vs|against|compared to|compared with|than|~|different from"
        "|differently from|differ from|differs from"
    },
    "ROUND": {None: "round|rounded|rounding"},
    "DECIMALS": {None: "decimals|decimal|decimal places|decimal place|dp"},
    "BETWEEN": {None: "between"},
    "TO": {None: "to|through|–"},
    "BY": {
        None: "by|per|each|every|across|grouped by|group by|broken down by|split by"
        "|depending on|according to|separately for|by each|across different|across all"
        "|grouped on|split across",
    },
    "WHICH": {None: "which|who|whose"},
    "LIST": {None: "list|show|display|find|give|get|return|select|filter|print"},
    "COLUMNS": {None: "columns|fields|variables|column names"},
    "PERIOD": {
        "year": "year|years|yearly|annual|annually",
        "quarter": "quarter|quarters|quarterly",
        "month": "month|months|monthly",
        "week": "week|weeks|weekly",
        "day": "day|days|daily",
        "hour": "hour|hours|hourly|hour of the day|hour of day",
        "weekday": "weekday|day of the week|day of week|days of the week",
        "month_name": "month of the year|month of year|calendar month",
    },
    "CALENDAR": {
        **{("month_name", (m.title(),)): f"{m}|{m[:3]}" for m in MONTHS},
        **{("weekday", (d.title(),)): f"{d}|{d}s" for d in WEEKDAYS},
        ("weekday", ("Saturday", "Sunday")): "weekend|weekends",
        ("weekday", tuple(d.title() for d in WEEKDAYS[:5])): "weekdays",
    },
    "TIMES": {"*": "*|×|x|times|multiplied by", "/": "/|÷|divided by", "**": "**|^"},
    "PLUS": {"+": "+|plus", "-": "-|−|minus"},
    "COMBINE": {"/": "ratio", "*": "product", "-": "difference|gap"},
    "FUNCTION": {
        "log": "log|natural log|logarithm|natural logarithm|ln",
        "log10": "log10",
        "sqrt": "square root|sqrt",
        "abs": "absolute value",
    },
    "WEIGH": {None: "weigh|weighs|weighing"},
    "SQUARED": {None: "squared"},
    "OPEN": {None: "("},
    "CLOSE": {None: ")"},
    "UNIT": {
        "g": "g|gram|grams",
        "kg": "kg|kilogram|kilograms|kilos",
        "lb": "lb|lbs",
        "mm": "mm|millimetres|millimeters",
        "cm": "cm|centimetres|centimeters",
        "m": "m|metres|meters",
        "km": "km|kilometres|kilometers",
        "mi": "miles",
        "inch": "inches",
        "sec": "seconds|sec",
        "minute": "minutes|mins",
        "usd": "dollars|usd|$",
        "eur": "euros|eur|€",
        "degree": "degrees",
    },
}

LEXICON: dict[tuple[str, ...], tuple[str, Any]] = {
    words(phrase): (kind, value)
    for kind, values in _PHRASES.items()
    for value, phrases in values.items()
    for phrase in phrases.split("|")
}

# Words that compare the column of one name, each with that name, its kind and its value.
SCALES = {
    phrase: (name, kind, value)
    for name, more, less, most, least in (
        ("age", "older", "younger", "oldest", "youngest"),
        ("height", "taller", "shorter", "tallest", "shortest"),
        ("weight", "heavier", "lighter", "heaviest", "lightest"),
    )
    for phrase, kind, value in (
        (f"{more} than", "COMPARE", ">"),
        (f"{less} than", "COMPARE", "<"),
        (f"or {more}", "ONWARD", ">="),
        (f"or {less}", "ONWARD", "<="),
        (most, "EXTREME", "descending"),
        (least, "EXTREME", "ascending"),
    )
}

# These name a column or value only if they are written with a capital.
GRAMMAR = word_set(
    """a an the of in on at for from with among amongst within during into as is are was were be
    been being do does did has have had having there that those these this it its their they
    them what whats how where when whether if me us i we you my our your please can could would
    's all any only just also both either then much"""
)

# These add nothing to a calculation, unless the table has a column or value of that name.
FILLER = word_set(
    """calculate compute determine tell report provide want need like check run perform conduct use
    using based make create draw generate fit identify compare comparing included inclusive data
    dataset database table file column field variable value values overall whole entire single
    respectively separately exist appear appears found combination combinations"""
)
# These add nothing before a preposition, as in "live in the north".
PLACING = word_set(
    "live lives living located come comes came belong belongs fall falls fell work works working"
)

# Nouns for a row of any table.
ANY_ROW = word_set("row record entry observation")
# Nouns for a row of a table that gives each row an age and a sex.
PEOPLE = word_set(
    """person everyone individual passenger customer client patient employee student user member
    respondent participant"""
)
# Nouns for a row of a table that says nothing else about what its rows are.
THINGS = word_set("car vehicle movie film book song flower wine")

SEXES = (word_set("female females f woman women"), word_set("male males m man men"))
YES_AND_NO = (("yes", "no"), ("y", "n"), ("true", "false"), ("t", "f"), ("1", "0"))

# Columns of amounts that people add up. A question about one may mean a total and not say so.
ADDITIVE = word_set(
    """sales revenue profit units quantity qty amount cases deaths goals points votes orders
    visits views clicks downloads passengers volume count number spend turnover
    precipitation rainfall snowfall"""
)
# Columns in which the "highest" may be the smallest number.
STANDINGS = word_set("rank ranking position pos place seed")

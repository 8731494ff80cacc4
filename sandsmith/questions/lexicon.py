"""The English that carries the logic of a question. Phrases are separated by bars."""

from typing import Any

from sandsmith.questions.tokens import MONTHS, WEEKDAYS, word_set, words

_PHRASES: dict[str, dict[Any, str]] = {
    "STAT": {
        "mean": "average|averages|mean|means|avg|arithmetic mean",
        "median": "median|medians|middle value",
        "sum": "sum|total|totals|add up|sum up|added up|sum total|grand total|summed",
        "min": "minimum|min",
        "max": "maximum|max|peak",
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
    "FILLER": {
        None: "out of|carry out|find out|work out|figure out|make up|makes up|made up"
        "|look up|came out|went out|go out|sent out|given out|taken out|paid out|handed out"
    },
    "MODIFIER": {
        "mean": "on average",
        "median": "typical|typically",
        "sum": "in total|altogether|combined|together",
    },
    "PERCENTILE": {
        None: "percentile|percentiles|quantile|quantiles",
        "quartile": "quartile|quartiles",
        25: "lower quartile|q1",
        75: "upper quartile|q3",
    },
    "COUNT": {
        None: "how many|number of|numbers of|count|counts|count of|counts of|headcount|tally"
        "|how often|frequency|frequencies|value counts|how many times|number of times",
    },
    "TABULATE": {
        None: "breakdown|break down|frequency table|crosstab|cross tab|cross tabulate"
        "|cross tabulation|contingency table",
    },
    "SHARE": {
        None: "percentage|percentages|percent|%|proportion|proportions|share|fraction|portion"
        "|rate|rates|chance|probability|likelihood",
    },
    "DISTINCT": {None: "distinct|unique|different|kinds of|types of"},
    "MISSING": {
        None: "missing|null|nulls|nan|nans|na|blank|blanks|empty|lack|lacks|lacking|unknown",
    },
    "PRESENT": {None: "known|recorded|available|filled in|listed|present"},
    "COMMONEST": {
        "descending": "most common|most frequent|most popular|commonest|most often|busiest"
        "|most frequently|most commonly",
        "ascending": "least common|least frequent|least popular|rarest|least often",
    },
    "EXTREME": {
        "descending": "highest|largest|biggest|greatest|most|top|best|strongest|widest|deepest",
        "ascending": "lowest|smallest|least|fewest|bottom|weakest|narrowest|shallowest",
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
        "|exceed|exceeding|exceeded|in excess of|beyond|after|later than|strictly greater than"
        "|wider than|deeper than|stronger than",
        "<": "<|under|below|less than|fewer than|lower than|smaller than|before|earlier than"
        "|prior to|strictly less than",
        ">=": ">=|≥|at least|greater than or equal to|more than or equal to|at or above|since"
        "|on or after|in or after|since the start of|since the beginning of|from the start of"
        "|starting in|starting from|starting on",
        "<=": "<=|≤|at most|less than or equal to|up to|at or below|until|on or before"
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
        "containing": "contains|contain|containing|mentions|mention",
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
    "COMPARATIVE": {
        "descending": "higher|more|greater|larger|bigger",
        "ascending": "lower|less|fewer|smaller",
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
    "LIST": {None: "list|show|display|find|give|get|return|select|filter|print|name"},
    "COLUMNS": {None: "columns|fields|variables|features|column names"},
    "PERIOD": {
        "year": "year|years|yearly|annual|annually",
        "quarter": "quarter|quarters|quarterly",
        "month": "month|months|monthly",
        "week": "week|weeks|weekly",
        "day": "day|days|daily|over time",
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
    "SQUARED": {None: "squared"},
    "OPEN": {None: "("},
    "CLOSE": {None: ")"},
    "UNIT": {
        "g": "g|gram|grams",
        "kg": "kg|kilogram|kilograms|kilos",
        "lb": "lb|lbs|pounds",
        "mm": "mm|millimetres|millimeters",
        "cm": "cm|centimetres|centimeters",
        "m": "metres|meters",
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

# These never name a column or value, unless they are written in capitals.
GRAMMAR = word_set(
    """a an the of in on at for from with among amongst within during into as is are was were be
    been being am do does did has have had having there that those these this it its their they
    them what whats how where when whether if me us i we you my our your please can could would
    will should 's all any some only just also both either then so here much s whom"""
)

# These add nothing to a calculation, unless the table has a column or value of that name.
FILLER = word_set(
    """still combination combinations earn earns weigh weighs calculate compute determine tell
    report provide know want need like see look let check run perform conduct carry use using used
    based make create draw generate produce build fit do work figure identify examine analyze
    analyse analysis compare comparing comparison include including includes included data dataset
    table file csv sheet spreadsheet set column field variable value values overall whole entire
    result results respectively inclusive separately currently exist exists appear appears
    appeared occur occurs occurred represented found observed measured logged reported registered
    given got received made built manufactured produced sold bought purchased placed ordered taken
    took held hold holds earned generated brought scored achieved reached live lives lived living
    reside resides residing located come comes came coming originate originating belong belongs
    belonging fall falls fell works worked working travel travels travelled traveled travelling
    traveling boarded aboard board sailed flew flown played paid pay pays paying spent spend
    charged billed served happened called named labelled labeled marked classified rated equipped
    account accounts thanks ever single actual numeric numerical vary varies dealt sent went go
    goes own owns get gets information info about regarding cover covers covered span spans
    spanning usually generally specifically separate respective corresponding resulting tend tends
    seem seems say says said gave give gives giving take takes taking making makes bring brings
    generates generating produces yielded receive receives receiving record post posted put keep
    kept stay stayed study studies studying employed hired joined enrolled attend attends attended
    visited visit dined ate eat drive drives drove ride rode rides ran runs operate operates
    operating situated carried carries carrying feature featuring offer offers offered sell sells
    selling buy buys handled processed issued released published launched created entered
    submitted collected gathered sampled surveyed studied tested seen saw sees spotted caught
    happen happens occurring experienced experience shown shows showing lists contained appearing
    belonged fallen lie lies lying score scoring reach reaches achieve hit attained started begin
    began lent lend borrowed incurred incur assigned categorized categorised grouped considered
    considering looking restricted restrict limited consider focus focusing now actually really
    just quickly simply kindly curious wondering wonder interested help able d ll ve re m
    contribute contributes contributed"""
)

# The fillers that may stand where a column's name would, and still name none.
ABOUT_THE_FILE = word_set(
    """data dataset table file csv sheet spreadsheet column field variable value values result
    results whole entire overall actual single numeric numerical typical given separate respective
    information info analysis comparison inclusive"""
)

# Nouns for whatever one row stands for. None of them picks out some of a table's rows.
ANY_ROW = word_set(
    """row record entry observation item sample instance point one case everything everyone
    everybody anyone"""
)
PEOPLE = word_set(
    """person anybody earner workforce individual passenger customer client patient employee
    worker staff student pupil user member respondent participant subject policyholder beneficiary
    applicant candidate player athlete resident subscriber visitor guest traveler traveller diner
    party buyer borrower holder animal bird specimen"""
)
EVENTS = word_set(
    """order sale transaction purchase payment invoice bill booking reservation shipment delivery
    trip ride journey flight visit session event account loan claim policy game match meal release
    measurement reading response review post message call task incident accident experiment
    trial"""
)
# These are rows only where a row is not a person. Otherwise they are columns that may be lacking.
THINGS = word_set(
    """district block neighborhood neighbourhood car vehicle automobile model product listing
    house home property apartment building movie film book song track title plant flower tree
    stone wine planet"""
)
# And these only where each row has a name of its own.
PLACES = word_set("store shop company firm business team school city town country nation station")
ROW_NOUNS = ANY_ROW | PEOPLE | EVENTS | THINGS | PLACES

# Beside the name of a column these add nothing, as in "medical charges" and "test score".
BESIDE_A_COLUMN = word_set(
    """port place location code score rating figure medical health engine trading stock exam body
    grade amount level status category group type kind"""
)

# A question with one of these may depend on the order of the rows.
ORDER_WORDS = word_set(
    """first last previous next consecutive cumulative rolling moving running streak successive
    preceding following sequence index position lag shift autocorrelation split seed random"""
)

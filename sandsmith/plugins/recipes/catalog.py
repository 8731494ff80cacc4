"""Declares the built-in recipes: their roles, and the words that ask for them."""

from typing import Any

from sandsmith.core.recipe import Recipe, Role, Setting
from sandsmith.payloads.calling import source

_USES = {"overviews": ["totals"], "relations": ["differences"], "charts": ["totals"]}


def _recipe(
    module: str, method: str, *arguments: Role | Setting, summary: str = "", **more: Any
) -> Recipe:
    """Build a recipe whose lists of phrases are written with bars."""
    modules = [*_USES.get(module, []), module]
    more |= {key: tuple(text.split("|")) for key, text in more.items() if isinstance(text, str)}
    return Recipe(
        code="\n".join(source(f"sandsmith.plugins.recipes.{name}") for name in modules),
        method=method,
        summary=summary,
        roles=tuple(argument for argument in arguments if isinstance(argument, Role)),
        settings=tuple(argument for argument in arguments if isinstance(argument, Setting)),
        **more,
    )


def _choice(name: str, **phrases: str) -> Setting:
    return Setting(name, {p: value for value, text in phrases.items() for p in text.split("|")})


_COLUMN, _FIRST, _SECOND = Role("column"), Role("first"), Role("second")
_ANY_COLUMNS = Role("columns", "any", many=True, optional=True)
_METRICS, _GROUP_BY, _LEVELS = Setting("metrics"), Setting("group_by"), Setting("levels")
_RANKING = (_GROUP_BY, Setting("sort"), Setting("limit"))
_ALPHA = Setting("alpha", near=("alpha", "significance level", "level of significance"))
_METHOD = _choice(
    "method", pearson="pearson", spearman="spearman|rank correlation", kendall="kendall"
)

_TESTING = (
    "test|tests|testing|statistic|statistics|test statistic|p value|p values|pvalue|significant"
    "|significantly|significance|statistically|statistical|two sided|two tailed|effect size"
    "|effect sizes|degrees of freedom|hypothesis|evidence|method"
)
_LINKED = (
    "vary with|varies with|change with|changes with|increase with|decrease with"
    "|relationship|related|relate|relates|relation|associated|association|link|linked|connection"
)
_DIFFERING = (
    f"{_LINKED}|differ|differs|significant|significantly|depend|depends|affect|affects"
    "|effect|impact|same|test|differently|different from|differently from|differ from|differs from"
)
_GROUPS = (
    f"{_TESTING}|different|difference|differences|mean|means|average|on average|same|equal|higher"
    "|lower|more|less|effect|two|factor|group|groups|distribution|distributions"
)
_T_TEST = f"{_GROUPS}|t statistic|t value|cohen|cohen's d|confidence interval"
_CORRELATED = "correlation|correlated|correlate|correlates|correlations|pearson|spearman|kendall"
_CORRELATING = (
    f"{_TESTING}|coefficient|coefficients|r|rho|tau|linear|linearly|strong|strongly|strength"
    f"|{_LINKED}|closely"
)
_FAR = "standard deviations from the mean|standard deviations away from the mean"
_DRAWING = "plot|chart|graph|visualize|visualise|save|png|image|colored|coloured|showing"

aggregate = _recipe(
    "totals",
    "{metrics}",
    _METRICS,
    *_RANKING,
    *map(Setting, ("within", "percent", "difference")),
    summary="Counts, statistics and percentiles, by group and ranked. `within` ranks apart inside "
    "the first so many grouping columns, `percent` adds each group's share of the total, and "
    "`difference` adds the gap between two groups",
)
share = _recipe(
    "totals",
    "share of {weight} where {cases}",
    Role("weight", optional=True),
    *_RANKING,
    *map(Setting, ("cases", "within", "difference")),
    summary="The percentage of rows, or of the total of `weight`, that pass the cases. `within` "
    "and `difference` are as for aggregate",
)
rows = _recipe(
    "totals",
    "list of {columns}",
    _ANY_COLUMNS,
    Role("order_by", "any", optional=True),
    *_RANKING,
    drop_missing=False,
)
shape = _recipe(
    "overviews",
    "size of the table",
    phrases="shape|dimensions|size of the dataset|size of the table",
    words="how many",
)
missing = _recipe(
    "overviews", "number of missing values in {columns}", _ANY_COLUMNS, drop_missing=False
)
duplicates = _recipe(
    "overviews",
    "number of repeats of {columns}",
    _ANY_COLUMNS,
    phrases="duplicate|duplicates|duplicated",
    words="how many|number of|count",
    drop_missing=False,
)
summary = _recipe(
    "overviews",
    "summary of {columns}",
    _ANY_COLUMNS,
    phrases="summary|summarize|summarise|describe|descriptive|overview",
    hints="distribution|distributed|statistics|stats|spread",
    words="basic|statistical|five number summary",
    drop_missing=False,
)
outliers = _recipe(
    "overviews",
    "outliers in {column}",
    _COLUMN,
    _choice(
        "rule",
        iqr="iqr|interquartile range|tukey's fences",
        zscore="z score|z scores|zscore|standard deviations|" + _FAR,
    ),
    Setting(
        "threshold",
        near=(
            "iqr",
            "interquartile range",
            "threshold",
            "z score",
            "standard deviations",
            *_FAR.split("|"),
        ),
    ),
    phrases=f"outlier|outliers|{_FAR}",
    words="how many|number of|count|percentage|percent|method|rule|detect|according to|contain",
)
correlation = _recipe(
    "relations",
    "correlation of {first} with {second}",
    *(_FIRST, _SECOND, _METHOD, _ALPHA),
    phrases=_CORRELATED,
    hints=_LINKED,
    words=_CORRELATING,
)
correlations = _recipe(
    "relations",
    "pairwise correlations for {columns}",
    *(Role("columns", many=True, optional=True), _METHOD, _ALPHA),
    phrases=_CORRELATED,
    words=f"{_CORRELATING}|matrix|pairwise|pair|pairs|other|most|strongest",
    drop_missing=False,
)
covariance = _recipe(
    "relations", "sample covariance of {first} and {second}", _FIRST, _SECOND, phrases="covariance"
)
chi_square = _recipe(
    "relations",
    "chi-square test of the independence of {first} and {second}",
    *(Role("first", "category"), Role("second", "category"), _ALPHA),
    phrases="chi square|chi squared|chisquare|chi2|cramer's v",
    hints=f"{_DIFFERING}|independent|independence|dependent",
    words=f"{_TESTING}|pearson|contingency table",
)
regression = _recipe(
    "relations",
    "least-squares regression of {outcome} on {predictors}",
    *(Role("outcome"), Role("predictors", "any", many=True)),
    phrases="regression|regress|regressing|regressed|linear model|ols|slope|line of best fit",
    hints="predict|predicts|r squared|effect|impact|affect|affects",
    words=f"{_TESTING}|linear|simple|multiple|model|least squares|ordinary|intercept|coefficient"
    "|coefficients|r2|adjusted|rmse|predicting|predicted|predictor|predictors|explain|explains"
    "|explained|function|effect|impact|line|equation|well|fitted|fitting",
)
t_test = _recipe(
    "differences",
    "two-sided t-test of {column} between the groups of {factor}",
    *(_COLUMN, Role("factor", "pair"), _LEVELS, _ALPHA),
    Setting(
        "equal_variances",
        dict.fromkeys(("student's", "equal variance", "equal variances", "pooled"), True)
        | dict.fromkeys(("welch", "unequal variance", "unequal variances"), False),
    ),
    phrases="t test|ttest|t statistic|welch",
    hints=f"{_DIFFERING}|cohen's d",
    words=f"{_T_TEST}|independent|two sample|independent samples|unpaired|assuming",
)
paired_t_test = _recipe(
    "differences",
    "two-sided paired t-test of {first} against {second}",
    *(_FIRST, _SECOND, _ALPHA),
    phrases="paired",
    words=f"{_T_TEST}|t test|ttest",
)
one_sample_t_test = _recipe(
    "differences",
    "two-sided one-sample t-test of {column}",
    _COLUMN,
    _ALPHA,
    Setting("expected", near=("against", "different from", "differs from", "differ from", "mean")),
    phrases="one sample",
    words=f"{_T_TEST}|t test|ttest",
)
mann_whitney = _recipe(
    "differences",
    "two-sided Mann-Whitney U test of {column} between the groups of {factor}",
    *(_COLUMN, Role("factor", "pair"), _LEVELS, _ALPHA),
    phrases="mann whitney|rank sum",
    words=f"{_GROUPS}|{_DIFFERING}|u|wilcoxon|median|medians|nonparametric|non parametric",
)
anova = _recipe(
    "differences",
    "one-way ANOVA of {column} across {factor}, with Tukey's HSD and effect sizes",
    *(_COLUMN, Role("factor", "category"), _ALPHA),
    phrases="anova|analysis of variance|tukey",
    hints=_DIFFERING,
    words=f"{_GROUPS}|one way|hsd|post hoc|posthoc|pairwise|pairs|comparisons|f|f statistic"
    "|eta squared|omega squared|followed by|follow up|multiple comparisons",
)
kruskal_wallis = _recipe(
    "differences",
    "Kruskal-Wallis test of {column} across {factor}",
    *(_COLUMN, Role("factor", "category"), _ALPHA),
    phrases="kruskal wallis|kruskal",
    words=f"{_GROUPS}|{_DIFFERING}|h|median|medians|nonparametric|non parametric",
)
normality = _recipe(
    "differences",
    "test of the normality of {column}",
    _COLUMN,
    _choice(
        "test",
        shapiro_wilk="shapiro|shapiro wilk",
        dagostino_pearson="d'agostino|d'agostino pearson",
        jarque_bera="jarque bera",
    ),
    _ALPHA,
    phrases="normality|normally|normal distribution|gaussian|shapiro|shapiro wilk|jarque bera",
    hints="normal",
    words=f"{_TESTING}|distributed|distribution|follow|follows|w|approximately",
)
bar_chart = _recipe(
    "charts",
    "bar chart of the {metrics}",
    *(_METRICS, *_RANKING),
    phrases="bar chart|bar plot|bar graph|barplot|column chart",
    hints="plot|chart|graph|visualize|visualise",
    words=_DRAWING,
)
line_chart = _recipe(
    "charts",
    "line chart of the {metrics}",
    *(_METRICS, _GROUP_BY),
    phrases="line chart|line plot|line graph|time series",
    words=f"{_DRAWING}|trend",
)
scatter_plot = _recipe(
    "charts",
    "scatter plot of {y} against {x}",
    *(Role("y"), Role("x"), _GROUP_BY),
    phrases="scatter|scatterplot",
    hints="plot",
    words=f"{_DRAWING}|relationship",
)
box_plot = _recipe(
    "charts",
    "box plot of {column}",
    *(_COLUMN, _GROUP_BY),
    phrases="box plot|box plots|boxplot|boxplots|box and whisker",
    words=f"{_DRAWING}|distribution",
)
histogram = _recipe(
    "charts",
    "histogram of {column}",
    *(_COLUMN, _GROUP_BY, Setting("bins", near=("bins",))),
    phrases="histogram|histograms",
    hints="plot",
    words=f"{_DRAWING}|distribution",
)

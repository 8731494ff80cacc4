"""Tests of whether groups differ, and of normality. All are two-sided."""

import warnings
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

MAX_GROUPS = 30


def samples_of(
    df: pd.DataFrame, column: str, factor: str, levels: list[Any] | None = None
) -> dict[Any, Any]:
    """Return a column's values in each group: in the order of `levels`, or else sorted."""
    samples = {label: part.to_numpy(float) for label, part in df.groupby(factor)[column]}
    samples = {label: samples[label] for label in levels or () if label in samples} | samples
    if not 2 <= len(samples) <= MAX_GROUPS:
        raise ValueError(f"This needs 2 to {MAX_GROUPS} groups, and {factor} has {len(samples)}.")
    if small := [str(label) for label, values in samples.items() if len(values) < 2]:
        raise ValueError(f"Each group needs two values or more; {', '.join(small)} has one.")
    if df[column].nunique() < 2:
        raise ValueError(f"Every value of {column} is the same.")
    return samples


def two_samples(samples: dict[Any, Any], factor: str) -> list[Any]:
    if len(samples) != 2:
        raise ValueError(f"This needs two groups, and {factor} has {len(samples)}. Name two.")
    return list(samples.values())


def group_figures(samples: dict[Any, Any]) -> list[dict[str, Any]]:
    return [
        {
            "group": label,
            "n": len(v),
            "mean": v.mean(),
            "std": v.std(ddof=1),
            "median": np.median(v),
        }
        for label, v in samples.items()
    ]


def pooled_d(first: Any, second: Any) -> Any:
    spread = (len(first) - 1) * first.var(ddof=1) + (len(second) - 1) * second.var(ddof=1)
    return (first.mean() - second.mean()) / np.sqrt(spread / (len(first) + len(second) - 2))


def verdict(p_value: float, alpha: float) -> dict[str, Any]:
    if not 0 < alpha < 1:
        raise ValueError(f"alpha must lie between 0 and 1, such as 0.05, and it is {alpha}.")
    if np.isnan(p_value):
        raise ValueError("The values vary too little for this test, or some are infinite.")
    return {"p_value": p_value, "significant": p_value < alpha, "alpha": alpha}


def warn_if_not_normal(samples: dict[Any, Any], instead: str) -> None:
    doubtful = [
        str(label)
        for label, values in samples.items()
        if 3 <= len(values) < 30 and np.ptp(values) and stats.shapiro(values).pvalue < 0.05
    ]
    if doubtful:
        names = ", ".join(doubtful)
        warnings.warn(f"Small and not normal: {names}. Consider {instead}.", stacklevel=1)


def t_test(
    df: pd.DataFrame,
    column: str,
    factor: str,
    levels: list[Any] | None = None,
    equal_variances: bool = False,
    alpha: float = 0.05,
) -> dict[str, Any]:
    samples = samples_of(df, column, factor, levels)
    first, second = two_samples(samples, factor)
    warn_if_not_normal(samples, "a Mann-Whitney test")
    test = stats.ttest_ind(first, second, equal_var=equal_variances)
    other = stats.ttest_ind(first, second, equal_var=not equal_variances)
    names = ("student", "welch") if equal_variances else ("welch", "student")
    interval = test.confidence_interval(1 - alpha)
    return {
        "t_statistic": test.statistic,
        **verdict(test.pvalue, alpha),
        "variant": names[0],
        "df": test.df,
        "mean_difference": first.mean() - second.mean(),
        "ci_low": interval.low,
        "ci_high": interval.high,
        "cohens_d": pooled_d(first, second),
        f"{names[1]}_t_statistic": other.statistic,
        f"{names[1]}_p_value": other.pvalue,
        "groups": group_figures(samples),
    }


def one_sample_t_test(
    df: pd.DataFrame, column: str, expected: float = 0, alpha: float = 0.05
) -> dict[str, Any]:
    values = df[column].to_numpy(float)
    if len(values) < 2 or not np.ptp(values):
        raise ValueError(f"This needs at least two different values of {column}.")
    warn_if_not_normal({column: values}, "a rank test")
    test = stats.ttest_1samp(values, expected)
    return {
        "t_statistic": test.statistic,
        **verdict(test.pvalue, alpha),
        "df": test.df,
        "mean": values.mean(),
        "expected": expected,
        "cohens_d": (values.mean() - expected) / values.std(ddof=1),
    }


def paired_t_test(df: pd.DataFrame, first: str, second: str, alpha: float = 0.05) -> dict[str, Any]:
    gaps = pd.DataFrame({"difference": df[first].astype(float) - df[second].astype(float)})
    found = one_sample_t_test(gaps, "difference", 0, alpha)
    del found["expected"]
    return {"mean_difference" if key == "mean" else key: value for key, value in found.items()}


def mann_whitney(
    df: pd.DataFrame, column: str, factor: str, levels: list[Any] | None = None, alpha: float = 0.05
) -> dict[str, Any]:
    samples = samples_of(df, column, factor, levels)
    first, second = two_samples(samples, factor)
    test = stats.mannwhitneyu(first, second)
    pairs = len(first) * len(second)
    return {
        "u_statistic": test.statistic,
        **verdict(test.pvalue, alpha),
        "u_of_second_group": pairs - test.statistic,
        "rank_biserial": 2 * test.statistic / pairs - 1,
        "groups": group_figures(samples),
    }


def anova(df: pd.DataFrame, column: str, factor: str, alpha: float = 0.05) -> dict[str, Any]:
    samples = samples_of(df, column, factor)
    labels, values = list(samples), list(samples.values())
    warn_if_not_normal(samples, "a Kruskal-Wallis test")
    if (spread := stats.levene(*values).pvalue) < 0.05:
        warnings.warn(
            f"The groups' variances differ (Levene p = {spread:.2g}), "
            "and ANOVA and Tukey's test assume that they do not.",
            stacklevel=1,
        )
    test, tukey = stats.f_oneway(*values), stats.tukey_hsd(*values)
    interval = tukey.confidence_interval(1 - alpha)
    everything = np.concatenate(values)
    df_between, df_within = len(values) - 1, len(everything) - len(values)
    total = ((everything - everything.mean()) ** 2).sum()
    between = sum(len(part) * (part.mean() - everything.mean()) ** 2 for part in values)
    error = (total - between) / df_within
    return {
        "f_statistic": test.statistic,
        **verdict(test.pvalue, alpha),
        "df_between": df_between,
        "df_within": df_within,
        "eta_squared": between / total,
        "omega_squared": (between - df_between * error) / (total + error),
        "groups": group_figures(samples),
        "tukey_hsd": [
            {
                "group_1": labels[i],
                "group_2": labels[j],
                "mean_difference": tukey.statistic[i, j],
                "p_adjusted": tukey.pvalue[i, j],
                "ci_low": interval.low[i, j],
                "ci_high": interval.high[i, j],
                "significant": tukey.pvalue[i, j] < alpha,
                "cohens_d": pooled_d(values[i], values[j]),
            }
            for i, j in combinations(range(len(values)), 2)
        ],
    }


def kruskal_wallis(
    df: pd.DataFrame, column: str, factor: str, alpha: float = 0.05
) -> dict[str, Any]:
    samples = samples_of(df, column, factor)
    if min(map(len, samples.values())) < 5:
        warnings.warn("A group has under five values, so the p-value is rough.", stacklevel=1)
    test = stats.kruskal(*samples.values())
    return {
        "h_statistic": test.statistic,
        **verdict(test.pvalue, alpha),
        "df": len(samples) - 1,
        "epsilon_squared": test.statistic / (len(df) - 1),
        "groups": group_figures(samples),
    }


def normality(
    df: pd.DataFrame, column: str, test: str | None = None, alpha: float = 0.05
) -> dict[str, Any]:
    values = df[column].to_numpy(float)
    test = test or ("shapiro_wilk" if len(values) <= 5000 else "dagostino_pearson")
    if not np.isfinite(values).all():
        raise ValueError(f"{column} holds infinite values, so it cannot be tested.")
    least = 3 if test == "shapiro_wilk" else 8
    if len(values) < least or not np.ptp(values):
        raise ValueError(f"This needs at least {least} values of {column}, not all the same.")
    tests = {
        "shapiro_wilk": stats.shapiro,
        "dagostino_pearson": stats.normaltest,
        "jarque_bera": stats.jarque_bera,
    }
    found = tests[test](values)
    return {
        "statistic": found.statistic,
        "p_value": found.pvalue,
        "consistent_with_normal": not verdict(found.pvalue, alpha)["significant"],
        "alpha": alpha,
        "test": test,
        "skewness": pd.Series(values).skew(),
        "kurtosis": pd.Series(values).kurt(),
    }

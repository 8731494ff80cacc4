"""How columns go together: correlation, independence and regression."""

import warnings
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from scipy import linalg, stats

from sandsmith.plugins.recipes.differences import MAX_GROUPS, verdict


def correlate(
    df: pd.DataFrame, first: str, second: str, method: str, alpha: float
) -> dict[str, Any]:
    pairs = df[list({first, second})].dropna().astype(float)
    if len(pairs) < 3 or (pairs.nunique() < 2).any():
        raise ValueError(f"{first} and {second} need three rows or more, and must both vary.")
    tests = {"pearson": stats.pearsonr, "spearman": stats.spearmanr, "kendall": stats.kendalltau}
    test = tests[method](pairs[first], pairs[second])
    return {"correlation": test.statistic, **verdict(test.pvalue, alpha), "n": len(pairs)}


def correlation(
    df: pd.DataFrame, first: str, second: str, method: str = "pearson", alpha: float = 0.05
) -> dict[str, Any]:
    return correlate(df, first, second, method, alpha) | {"method": method}


def correlations(
    df: pd.DataFrame, columns: list[str], method: str = "pearson", alpha: float = 0.05
) -> dict[str, Any]:
    """Correlate each pair of columns, or one column with all others. The strongest come first."""
    numeric = [name for name in df.columns if df[name].dtype.kind in "iufb"]
    if len(columns) == 1:
        pairs = [(columns[0], name) for name in numeric if name != columns[0]]
    else:
        pairs = list(combinations(columns or numeric, 2))
    found = []
    for first, second in pairs:
        try:
            figures = correlate(df, first, second, method, alpha)
        except ValueError as error:
            warnings.warn(str(error), stacklevel=1)
        else:
            found.append({"first": first, "second": second, **figures})
    if not found:
        raise ValueError("No two columns of numbers can be correlated.")
    if any(pair["n"] < len(df) for pair in found):
        warnings.warn("Each pair uses only the n rows that have both values.", stacklevel=1)
    return {"method": method, "pairs": sorted(found, key=lambda pair: -abs(pair["correlation"]))}


def covariance(df: pd.DataFrame, first: str, second: str) -> dict[str, Any]:
    if len(df) < 2:
        raise ValueError("A covariance needs two rows or more.")
    return {"covariance": df[first].astype(float).cov(df[second].astype(float))}


def chi_square(df: pd.DataFrame, first: str, second: str, alpha: float = 0.05) -> dict[str, Any]:
    for name in (first, second):
        if not 2 <= (kinds := df[name].nunique()) <= 200:
            raise ValueError(f"This needs 2 to 200 categories, and {name} has {kinds}.")
    table = pd.crosstab(df[first], df[second])
    test = stats.chi2_contingency(table)
    plain = stats.chi2_contingency(table, correction=False)
    if (sparse := (test.expected_freq < 5).mean()) > 0.2:
        warnings.warn(
            f"{sparse:.0%} of the expected counts are under 5, so the p-value is rough.",
            stacklevel=1,
        )
    uncorrected = {"chi_square_uncorrected": plain.statistic, "p_value_uncorrected": plain.pvalue}
    return {
        "chi_square": test.statistic,
        **verdict(test.pvalue, alpha),
        "df": test.dof,
        "cramers_v": np.sqrt(plain.statistic / (len(df) * (min(table.shape) - 1))),
        "yates_correction": test.dof == 1,
        **(uncorrected if test.dof == 1 else {}),
        "observed": {label: counts.to_dict() for label, counts in table.iterrows()},
    }


def design_matrix(df: pd.DataFrame, predictors: list[str]) -> pd.DataFrame:
    """Return an intercept and the predictors. Text is coded against its first value in order."""
    parts = [pd.DataFrame({"(intercept)": 1.0}, index=df.index)]
    for name in predictors:
        if df[name].dtype.kind in "iufb":
            parts.append(df[[name]].astype(float))
        elif df[name].nunique() > MAX_GROUPS:
            raise ValueError(f"{name} is not a number, and has over {MAX_GROUPS} categories.")
        else:
            parts.append(pd.get_dummies(df[name], name, "=", drop_first=True, dtype=float))
    return pd.concat(parts, axis="columns")


def regression(df: pd.DataFrame, outcome: str, predictors: list[str]) -> dict[str, Any]:
    design, y = design_matrix(df, predictors), df[outcome].to_numpy(float)
    n, size = design.shape
    if n <= size or size < 2 or not np.ptp(y):
        raise ValueError(f"This needs more than {size} rows, and columns that vary.")
    if not (np.isfinite(y).all() and np.isfinite(design.to_numpy()).all()):
        raise ValueError("A regression cannot use infinite values.")
    scale = np.linalg.norm(design, axis=0)
    if not scale.all() or np.linalg.matrix_rank(x := design.to_numpy() / scale) < size:
        raise ValueError("A predictor is constant, or follows exactly from the others.")
    q, r = np.linalg.qr(x)
    inverse = linalg.solve_triangular(r, np.eye(size))
    coefficients = inverse @ (q.T @ y) / scale
    residuals = y - design.to_numpy() @ coefficients
    unexplained, total = residuals @ residuals, ((y - y.mean()) ** 2).sum()
    variance = unexplained / (n - size)
    errors = np.sqrt(variance * (inverse**2).sum(axis=1)) / scale
    f_statistic = (total - unexplained) / (size - 1) / variance
    squares = residuals**2 - (residuals**2).mean()
    if stats.chi2.sf(n * ((q.T @ squares) ** 2).sum() / (squares @ squares), size - 1) < 0.01:
        warnings.warn(
            "The residuals' spread is uneven (Breusch-Pagan p < 0.01), so p-values are rough.",
            stacklevel=1,
        )
    if len(np.unique(y)) == 2:
        warnings.warn(f"{outcome} has two values; a logistic model may fit better.", stacklevel=1)
    return {
        **({"slope": coefficients[1]} if size == 2 else {}),
        "intercept": coefficients[0],
        "r_squared": 1 - unexplained / total,
        "adjusted_r_squared": 1 - variance / (total / (n - 1)),
        "f_statistic": f_statistic,
        "p_value": stats.f.sf(f_statistic, size - 1, n - size),
        "rmse": np.sqrt(unexplained / n),
        "coefficients": [
            {
                "term": term,
                "coefficient": estimate,
                "standard_error": error,
                "p_value": 2 * stats.t.sf(abs(estimate / error), n - size),
            }
            for term, estimate, error in zip(design.columns, coefficients, errors, strict=True)
        ],
    }

"""Announces the built-in validators, recipes, readers, data sources and project kinds."""

from sandsmith.core.component import Factory, hookimpl, install_command

_VALIDATORS = {
    "syntax": ("static:Syntax", "Valid Python, with its entry point and no undefined names"),
    "imports": ("static:Imports", "Only the imports that the policy allows"),
    "swallowed-errors": ("static:SwallowedErrors", "No handler that hides failures"),
    "output": ("trials:Output", "A trial run returns a result of the right form"),
    "stability": ("trials:Stability", "The same result twice; a warning if row order moves it"),
    "grounding": (
        "grounding:Grounding",
        "The result comes from the table and the parameters",
    ),
}

_RECIPES = {
    "aggregate": "Counts, statistics and percentiles, by group and ranked",
    "share": "The percentage of rows, or of a column's total, that pass a test",
    "rows": "The rows that pass filters, or the top ones",
    "shape": "The numbers of rows and columns",
    "missing": "Missing values in each column",
    "duplicates": "Repeated rows or values",
    "summary": "Descriptive statistics",
    "outliers": "Outliers by the IQR or z-score rule",
    "correlation": "Pearson, Spearman or Kendall correlation of two columns",
    "correlations": "Correlations of several columns, strongest first",
    "covariance": "Sample covariance",
    "chi_square": "Chi-square test of independence, with Cramér's V",
    "regression": "Least-squares linear regression",
    "t_test": "Welch's and Student's t-tests, with Cohen's d",
    "paired_t_test": "Paired t-test",
    "one_sample_t_test": "One-sample t-test",
    "mann_whitney": "Mann-Whitney U test",
    "anova": "One-way ANOVA with Tukey's HSD and effect sizes",
    "kruskal_wallis": "Kruskal-Wallis test",
    "normality": "Shapiro-Wilk, D'Agostino-Pearson or Jarque-Bera test",
    "bar_chart": "Bar chart of a statistic by group",
    "line_chart": "Line chart of a statistic by group or period",
    "scatter_plot": "Scatter plot",
    "box_plot": "Box plot",
    "histogram": "Histogram",
}


@hookimpl
def sandsmith_validators() -> dict[str, Factory]:
    return {
        name: Factory(f"sandsmith.plugins.validators.{target}", summary=summary)
        for name, (target, summary) in _VALIDATORS.items()
    }


@hookimpl
def sandsmith_recipes() -> dict[str, Factory]:
    return {
        name: Factory(f"sandsmith.plugins.recipes.catalog:{name}", summary=summary)
        for name, summary in _RECIPES.items()
    }


@hookimpl
def sandsmith_readers() -> dict[str, Factory]:
    return {
        "rules": Factory(
            "sandsmith.plugins.readers.rules.reader:Rules",
            summary="Reads plain English questions by rule, for very small models",
        )
    }


@hookimpl
def sandsmith_sources() -> dict[str, Factory]:
    return {
        "files": Factory("sandsmith.plugins.sources:Files", summary="A data file on this machine"),
        "frames": Factory(
            "sandsmith.plugins.sources:Frames",
            summary="A pandas DataFrame, or anything that offers Arrow",
        ),
    }


@hookimpl
def sandsmith_project_kinds() -> dict[str, Factory]:
    return {
        "nextjs": Factory(
            "sandsmith.plugins.projects.nextjs:NextJs",
            summary="A Next.js app with the App Router and TypeScript, built with pnpm",
        ),
        "python": Factory(
            "sandsmith.plugins.projects.python:PythonPackage",
            summary="A Python package, checked by ruff and pytest",
        ),
    }


@hookimpl
def sandsmith_listeners() -> dict[str, Factory]:
    return {
        "audit": Factory(
            "sandsmith.plugins.listeners.audit:AuditFile",
            summary="Records every piece of code that runs, in audit.file",
        ),
        "opentelemetry": Factory(
            "sandsmith.plugins.listeners.opentelemetry:OpenTelemetry",
            summary="Spans for runs, steps, model calls and sandbox calls",
            requires=("opentelemetry.sdk", "opentelemetry.exporter.otlp.proto.http"),
            install=install_command("opentelemetry"),
        ),
    }

"""Model-written programs about the orchard: for each question a right one, and plausible wrong ones.

Each is the body of `run(df)`. `pd`, `np` and `stats` are imported.
"""

CASES = {
    "What is the mean height?": (
        "return {'mean': df['height'].mean()}",
        "return {'mean': df['height'].head().mean()}",
        "return {'mean': df['height'].sample(50).mean()}",
    ),
    "What is the median yield?": (
        "return float(np.nanmedian(df.yield_kg))",
        "return df['yield_kg'].fillna(0).median()",
        "return np.median(df['yield_kg'].to_numpy())",
    ),
    "How many trees are there?": (
        "return len(df)",
        "return 5",
        "return int(df['yield_kg'].count())",
    ),
    "How many trees are taller than 5?": (
        "return {'n': int((df['height'] > 5).sum()), 'of': len(df)}",
        "return {'n': len(df['height'] > 5)}",
        "return {'n': int((df['height'] < 5).sum())}",
    ),
    "How many trees have at least 3 branches?": (
        "return len(df.query('branches >= 3'))",
        "return len(df.query('branches > 3'))",
    ),
    "What is the mean girth of Cox trees?": (
        "return df[df.variety == 'Cox'].girth.mean()",
        "return df.girth.mean()",
        "return df[df.variety == 'cox'].girth.mean()",
    ),
    "What is the mean height by plot?": (
        "return df.groupby('plot')['height'].mean()",
        "return df.groupby('plot')['height'].sum()",
        "return dict(zip(df['plot'].unique(), df.groupby('plot')['height'].mean()))",
    ),
    "Total yield by variety": (
        "return df.groupby('variety', as_index=False)['yield_kg'].sum()",
        "return df.groupby('variety')['height'].sum()",
    ),
    "Which plot has the highest mean yield?": (
        "return df.groupby('plot')['yield_kg'].mean().idxmax()",
        "return df.groupby('plot')['yield_kg'].mean().idxmin()",
    ),
    "What is the standard deviation of girth?": (
        "return {'sd': df['girth'].std()}",
        "return {'sd': df['girth'].var()}",
    ),
    "What is the 90th percentile of height?": (
        "return np.percentile(df['height'], 90)",
        "return np.percentile(df['height'], 0.9)",
    ),
    "How many yields are missing?": (
        "return {'missing': df['yield_kg'].isna().sum()}",
        "return {'missing': df.isna().sum().sum()}",
    ),
    "How many different varieties are there?": (
        "return df['variety'].nunique()",
        "return len(df['variety'].unique())",
    ),
    "What percentage of trees are pruned?": (
        "return 100 * (df['pruned'] == 'yes').mean()",
        "return 100 * df['pruned'].astype(bool).mean()",
    ),
    "What percentage of north trees are pruned?": (
        "north = df[df['plot'] == 'north']\nreturn {'share': north['pruned'].eq('yes').mean()}",
        "return {'share': ((df['plot'] == 'north') & (df['pruned'] == 'yes')).mean()}",
    ),
    "Correlation between height and girth": (
        "r, p = stats.pearsonr(df['height'], df['girth'])\nreturn {'r': r, 'p': p}",
        "return {'r': df['height'].corr(df['height'])}",
        "df = pd.DataFrame({'height': [1, 2, 4], 'girth': [2, 5, 7]})\nreturn df.height.corr(df.girth)",
    ),
    "ANOVA of height by plot": (
        "return stats.f_oneway(*(g for _, g in df.groupby('plot')['height']))",
        "return stats.f_oneway(df['height'], df['girth'])",
    ),
    "t-test of height between north and south": (
        "a, b = (df.height[df['plot'] == p] for p in ('south', 'north'))\n"
        "t = stats.ttest_ind(a, b)\nreturn {'t': t.statistic, 'p': t.pvalue}",
        "try:\n    return stats.ttest_ind(df['north'], df['south']).pvalue\nexcept Exception:\n    return 1.0",
    ),
    "Chi-square test of plot and pruned": (
        "return stats.chi2_contingency(pd.crosstab(df['plot'], df['pruned'])).pvalue",
        "return stats.chisquare(pd.crosstab(df['plot'], df['pruned']).to_numpy().ravel()).pvalue",
    ),
    "What is the slope of the regression of girth on height?": (
        "return {'slope': np.polyfit(df['height'], df['girth'], 1)[0]}",
        "return {'slope': np.polyfit(df['girth'], df['height'], 1)[0]}",
    ),
    "What are the 3 highest yields?": (
        "return df['yield_kg'].nlargest(3).tolist()",
        "return df['yield_kg'].dropna().head(3).tolist()",
    ),
    "How many trees were planted in 2020?": (
        "return int(df['planted'].dt.year.eq(2020).sum())",
        "return int((df['planted'] >= '2020').sum())",
    ),
    "What is the geometric mean of height?": (
        "return stats.gmean(df['height'])",
        "return np.log(df['height']).mean()",
    ),
    "What is the mean of height weighted by girth?": (
        "return np.average(df['height'], weights=df['girth'])",
        "return df['height'].mean()",
    ),
    "What is the second highest yield?": (
        "return df['yield_kg'].nlargest(2).iloc[-1]",
        "return df['yield_kg'].iloc[1]",
    ),
    "What is the mean girth of the 10 tallest trees?": (
        "return {'girth': df.nlargest(10, 'height')['girth'].mean()}",
        "return {'girth': df.nlargest(10, 'girth')['girth'].mean()}",
    ),
    "What is the coefficient of variation of girth?": (
        "return {'cv': df['girth'].std() / df['girth'].mean()}",
        "return {'sd': df['girth'].std(), 'cv': 0.3712}",
    ),
    "What is the ratio of Cox to Bramley trees?": (
        "n = df['variety'].value_counts()\nreturn n['Cox'] / n['Bramley']",
        "n = df['variety'].value_counts()\nreturn n['Bramley'] / n['Cox']",
    ),
    "What is the height of the tree in the last row?": (
        "return df['height'].iloc[-1]",
        "return df['height'].iloc[0]",
    ),
    "What is the entropy of plot?": (
        "return stats.entropy(df['plot'].value_counts())",
        "return stats.entropy(df['branches'].value_counts())",
    ),
}

# For the questions that no recipe covers: a second, independent program.
WITNESSES = {
    "What is the geometric mean of height?": "return {'answer': np.exp(np.log(df.height).mean())}",
    "What is the mean of height weighted by girth?": "return (df.height * df.girth).sum() / df.girth.sum()",
    "What is the mean girth of the 10 tallest trees?": "return df.sort_values('height').tail(10).girth.mean()",
    "What is the coefficient of variation of girth?": "return stats.variation(df.girth, ddof=1)",
    "What is the ratio of Cox to Bramley trees?": "return (df.variety == 'Cox').sum() / (df.variety == 'Bramley').sum()",
    "What is the height of the tree in the last row?": "return {'answer': df.height.tolist()[-1]}",
    "What is the entropy of plot?": "p = df['plot'].value_counts(normalize=True)\nreturn -(p * np.log(p)).sum()",
}


def program(body):
    lines = "".join(f"    {line}\n" for line in body.splitlines())
    return (
        f"import numpy as np\nimport pandas as pd\nfrom scipy import stats\n\ndef run(df):\n{lines}"
    )

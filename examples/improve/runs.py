def longest_run(values: list[int]) -> int:
    """Return the length of the longest stretch of equal neighbours."""
    best = 0
    for start in range(len(values)):
        rest = values[start:]
        length = 0
        while length < len(rest) and rest[length] == rest[0]:
            length += 1
        best = max(best, length)
    return best

# Model-written replies for `--model scripted:examples/improve/replies.yaml`.
# The first is quicker and passes the tests, but is wrong for an empty list.
- |
  def longest_run(values: list[int]) -> int:
      """Return the length of the longest stretch of equal neighbours."""
      best = length = 1
      for index in range(1, len(values)):
          length = length + 1 if values[index] == values[index - 1] else 1
          best = max(best, length)
      return best
- |
  def longest_run(values: list[int]) -> int:
      """Return the length of the longest stretch of equal neighbours."""
      best = length = 0
      previous = None
      for value in values:
          length = length + 1 if value == previous else 1
          previous = value
          if length > best:
              best = length
      return best

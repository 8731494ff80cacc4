# Model-written replies for durations.md, in the order in which they are asked for. They hold two
# mistakes: imports that a mechanical fix mends, and a wrong result for 0, which needs a review.
- name: durations
  summary: Parses and formats durations such as 1h30m.
  layout: ["src/durations: the package", "tests: pytest tests"]
  entities: []
  routes: []
  libraries: []
- files:
    - {path: src/durations/text.py, purpose: "parse_duration(text: str) -> int and format_duration(seconds: int) -> str"}
    - {path: src/durations/__init__.py, purpose: Exports parse_duration and format_duration}
    - {path: tests/test_durations.py, purpose: Tests of both functions and their errors}
- remove: []
- |
  ===FILE: src/durations/text.py===
  """Converts between seconds and text such as 1h30m."""

  import math

  UNITS = {"d": 86400, "h": 3600, "m": 60, "s": 1}


  def parse_duration(text: str) -> int:
      if not re.fullmatch(r"\s*(\d+[dhms]\s*)+", text):
          raise ValueError(f"not a duration: {text!r}")
      return sum(int(count) * UNITS[unit] for count, unit in re.findall(r"(\d+)([dhms])", text))


  def format_duration(seconds: int) -> str:
      if seconds < 0:
          raise ValueError("a duration cannot be negative")
      parts = []
      for unit, size in UNITS.items():
          count, seconds = divmod(seconds, size)
          if count:
              parts.append(f"{count}{unit}")
      return "".join(parts)
  ===END FILE===
  ===FILE: src/durations/__init__.py===
  from durations.text import format_duration, parse_duration

  __all__ = ["format_duration", "parse_duration"]
  ===END FILE===
  ===FILE: tests/test_durations.py===
  ```python
  import pytest

  from durations import format_duration, parse_duration


  @pytest.mark.parametrize("text, seconds", [("1h30m", 5400), ("2d", 172800), ("0s", 0)])
  def test_both_ways(text, seconds):
      assert parse_duration(text) == seconds
      assert format_duration(seconds) == text


  def test_spaces_are_allowed():
      assert parse_duration("1m 5s") == 65


  @pytest.mark.parametrize("text", ["", "5", "1w", "h"])
  def test_other_text_is_refused(text):
      with pytest.raises(ValueError):
          parse_duration(text)


  def test_a_negative_number_is_refused():
      with pytest.raises(ValueError):
          format_duration(-1)
  ```
  ===END FILE===
- diagnosis: format_duration skips every unit when seconds is 0, and returns "". Return "0s" then.
  action: fix
  files: [src/durations/text.py]
- |
  ===FILE: src/durations/text.py===
  """Converts between seconds and text such as 1h30m."""

  import re

  UNITS = {"d": 86400, "h": 3600, "m": 60, "s": 1}


  def parse_duration(text: str) -> int:
      if not re.fullmatch(r"\s*(\d+[dhms]\s*)+", text):
          raise ValueError(f"not a duration: {text!r}")
      return sum(int(count) * UNITS[unit] for count, unit in re.findall(r"(\d+)([dhms])", text))


  def format_duration(seconds: int) -> str:
      if seconds < 0:
          raise ValueError("a duration cannot be negative")
      parts = []
      for unit, size in UNITS.items():
          count, seconds = divmod(seconds, size)
          if count:
              parts.append(f"{count}{unit}")
      return "".join(parts) or "0s"
  ===END FILE===

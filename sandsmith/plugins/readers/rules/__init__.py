"""A reader of plain English questions. It proposes a recipe only if every word is accounted for."""

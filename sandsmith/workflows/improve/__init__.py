"""`improve`: better versions of a function, each shown to a reviewer with evidence."""

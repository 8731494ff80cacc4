"""Which columns are offered as join keys, and what is said of them."""

import pandas as pd

from sandsmith.tables.joins import keys_of, likely_links


def links(**tables):
    return likely_links([keys_of(name, pd.DataFrame(t), []) for name, t in tables.items()])


def test_a_like_name_is_not_offered_beside_the_same_name():
    found = links(boats={"boat_id": [1, 2, 3]}, bolts={"bolt_id": [1, 2, 3], "boat_id": [1, 1, 2]})
    assert [(link.column, link.other_column) for link in found] == [("boat_id", "boat_id")]


def test_two_columns_may_refer_to_one_key():
    codes = ["ORK", "OSL", "BGO"]
    trips = {"code": codes * 2, "to": codes[::-1] * 2}
    assert {link.column for link in links(ports={"code": codes}, trips=trips)} == {"code", "to"}


def test_a_missing_key_is_told_from_one_that_matches_nothing():
    (link,) = links(boats={"boat": [1, 2, 3]}, trips={"boat": [1, 1, 2, 2, 3, 3, 9, None, None]})[
        :1
    ]
    assert link.faults == [
        "the key is missing in 2 rows of 'trips'",
        "no row of 'boats' matches 1 row of 'trips'",
    ]

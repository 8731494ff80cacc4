from runs import longest_run


def test_the_longest_of_several():
    assert longest_run([1, 1, 2, 2, 2, 1]) == 3


def test_no_repeats():
    assert longest_run([4, 5, 6]) == 1

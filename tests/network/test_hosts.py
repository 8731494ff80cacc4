"""Matching hosts and judging addresses. Nothing here opens a socket."""

import base64
from ipaddress import IPv6Address, ip_address

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from sandsmith.core.network.hosts import AllowList, Pattern, Target, is_public, parse_host
from sandsmith.core.network.secrets import fill_header

labels = st.text("abcxyz019-", min_size=1, max_size=8)
names = st.lists(labels, min_size=1, max_size=3).map(lambda parts: ".".join([*parts, "test"]))
ports = st.integers(1, 65535)
NOT_PUBLIC = "0.0.0.0/8 10.0.0.0/8 100.64.0.0/10 127.0.0.0/8 169.254.0.0/16 172.16.0.0/12"
NOT_PUBLIC += " 192.168.0.0/16 224.0.0.0/3"
inner = st.one_of([st.ip_addresses(network=network) for network in NOT_PUBLIC.split()])


def allows(entry, text):
    return AllowList([entry]).allows(Target.parse(text, 443))


@given(names, labels)
def test_a_name_matches_itself_in_any_spelling_and_nothing_like_it(name, label):
    assert allows(name, f"{name.upper()}.")
    assert allows(f"{name.upper()}.", name)
    for other in (f"{label}{name}", f"{label}.{name}", f"{name}.{label}.test", f"{name}{label}"):
        assert not allows(name, other)


@given(names, st.lists(labels, min_size=1, max_size=3).map(".".join))
def test_a_wildcard_matches_only_names_under_it(name, front):
    assert allows(f"*.{name}", f"{front}.{name}")
    for other in (name, f"{front}{name}", f"{front}.{name}.evil"):
        assert not allows(f"*.{name}", other)


@given(names, ports, ports | st.sampled_from([80, 443]))
def test_ports_match_as_written(name, written, asked):
    assert allows(f"{name}:{written}", f"{name}:{written}")
    assert allows(f"{name}:{written}", f"{name}:{asked}") == (written == asked)
    assert allows(name, f"{name}:{asked}") == (asked in (80, 443))
    assert allows(f"{name}:*", f"{name}:{asked}")


@given(names | st.ip_addresses().map(str), ports | st.sampled_from([80, 443]))
def test_the_entry_that_a_refusal_suggests_allows_the_target(host, port):
    target = Target(parse_host(host), port)
    assert Target.parse(str(target)) == target
    assert AllowList([target.pattern]).allows(target)


@given(inner, names)
def test_an_inner_address_needs_its_own_entry_in_every_ipv6_form(address, name):
    number = int(address)
    six_to_four, teredo = 0x2002 << 112 | number << 80, 0x2001 << 112 | ~number & 0xFFFF_FFFF
    forms = [address, f"::ffff:{address}", f"64:ff9b::{address}", f"::{address}"]
    for form in (*forms, IPv6Address(six_to_four), IPv6Address(teredo)):
        assert not AllowList([name]).allows_resolved(parse_host(str(form)), 443), form
    assert AllowList([name, str(address)]).allows_resolved(address, 443)
    assert not AllowList([name, f"{address}:8080"]).allows_resolved(address, 443)


@given(st.sampled_from(["fc00::/7", "fe80::/9", "ff00::/8", "::/127"]), st.data())
def test_inner_ipv6_addresses_are_not_public(network, data):
    assert not is_public(data.draw(st.ip_addresses(network=network)))


def test_ordinary_addresses_are_public():
    assert all(is_public(ip_address(text)) for text in ("11.0.0.1", "2a00::1", "64:ff9b::b00:1"))


@given(st.ip_addresses(v=4))
def test_an_address_in_a_resolvers_other_notations_is_no_name(address):
    first, second, *_ = octets = address.packed
    octal = ".".join(f"0{octet:o}" for octet in octets)
    for text in (str(int(address)), hex(int(address)), f"{first}.{second}", octal):
        with pytest.raises(ValueError, match="not a host name"):
            parse_host(text)


@given(st.text() | st.text("a1.:*[]/%@ -ıß。", max_size=12))
def test_any_text_is_an_entry_or_is_explained_and_none_is_a_wildcard_for_all(text):
    try:
        pattern = Pattern.parse(text)
    except ValueError as error:
        problem = str(error)
    else:
        assert not pattern.matches(Target("unrelated.invalid", 443))
        return
    assert "write a name" in problem


def test_a_name_with_other_letters_is_not_the_one_that_it_looks_like():
    assert allows("bücher.test", "xn--bcher-kva.test")
    assert not allows("\N{CYRILLIC SMALL LETTER A}pi.test", "api.test")
    with pytest.raises(ValueError, match="not a host name"):
        allows("k.test", "\N{KELVIN SIGN}.test")


@given(st.binary(), st.binary())
def test_only_a_placeholder_is_replaced_in_a_header(before, after):
    values = {b"placeholder": b"value"}
    assume(b"placeholder" not in before + after)
    assert fill_header(before + after, values) == before + after
    plain, filled = (before + word + after for word in (b"placeholder", b"value"))
    assert fill_header(b"Bearer " + plain, values) == b"Bearer " + filled
    basic = fill_header(b"Basic " + base64.b64encode(plain), values)
    assert basic == b"Basic " + base64.b64encode(filled)
